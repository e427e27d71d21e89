// Playwright's own way to share a browser.
const { chromium } = require('playwright-core');

chromium.launchServer({ executablePath: process.env.BENCH_BROWSER, host: '127.0.0.1' }).then(server => {
  process.on('SIGTERM', () => server.close().then(() => process.exit()));
  console.log(server.wsEndpoint());
});
