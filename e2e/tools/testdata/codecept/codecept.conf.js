exports.config = { tests: './*.spec.js', helpers: { Playwright: { url: 'http://localhost:3000', browser: 'chromium', show: false } } };
