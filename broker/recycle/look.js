// All that a blank page can tell of its settings and its past, apart from its size.
JSON.stringify([
  location.href, origin, name, history.length, !!opener, document.referrer, document.visibilityState,
  document.documentElement.outerHTML, Object.keys(globalThis).length, isSecureContext, crossOriginIsolated,
  screenX, screenY, devicePixelRatio, visualViewport?.scale,
  screen.width, screen.height, screen.orientation.type,
  navigator.onLine, navigator.userAgent, navigator.languages, navigator.platform, navigator.maxTouchPoints,
  navigator.userActivation.hasBeenActive, new Date(0).toString(), Reflect.get(globalThis, 'Temporal')?.Now.timeZoneId(),
  ['print', '(hover)', '(pointer: fine)', '(prefers-color-scheme: dark)', '(prefers-reduced-motion)', '(forced-colors)', '(prefers-contrast)']
    .map(query => matchMedia(query).matches),
]);
