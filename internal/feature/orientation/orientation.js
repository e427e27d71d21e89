// Asks for any orientation in place of a certain one, so the browser decides about errors and turns nothing.
if (globalThis.ScreenOrientation) {
  const api = /** @type {Record<string, any>} */ (ScreenOrientation.prototype);
  api.lock = new Proxy(api.lock, {
    apply(lock, self, args) {
      const kinds = args.slice(0, 1).map(kind => `${kind}`.replace(/^(natural|(portrait|landscape)(-primary|-secondary)?)$/, 'any'));
      return Reflect.apply(lock, self, kinds);
    },
  });
}
