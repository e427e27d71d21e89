// Usage: server.js FLAG... Playwright's own way to share a browser.
const { chromium } = require('playwright-core');

chromium.launchServer({ executablePath: process.env.BENCH_BROWSER, host: '127.0.0.1', args: process.argv.slice(2) }).then(server => {
  process.on('SIGTERM', () => server.close().then(() => process.exit()));
  console.log(server.wsEndpoint());
});
