// With --allow-file-access-from-files, fetch reads file: URLs. The broker gives a browser only Blink's part of that flag, with
// which the headless shell lets XMLHttpRequest read them, and not fetch.
if (location.protocol === 'file:') {
  globalThis.fetch = new Proxy(fetch, {
    apply(native, self, [input, ...rest]) {
      const url = URL.parse(input instanceof Request ? input.url : input, document.baseURI);
      if (url?.protocol !== 'file:') return Reflect.apply(native, self, [input, ...rest]);
      return new Promise((resolve, reject) => {
        const request = new XMLHttpRequest();
        request.open('GET', url);
        request.responseType = 'blob';
        request.onerror = () => reject(new TypeError('Failed to fetch'));
        request.onload = () => resolve(Object.defineProperty(new Response(request.response, { statusText: 'OK' }), 'url', { value: url.href }));
        request.send();
      });
    },
  });
}
