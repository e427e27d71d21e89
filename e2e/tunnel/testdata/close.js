// Opens a WebSocket, and ends it by closing its page, context or browser.
const { chromium } = require('playwright-core');

const [url, way, executablePath] = process.argv.slice(2);

(async () => {
  const browser = await chromium.launch({ executablePath });
  const context = await browser.newContext();
  const page = await context.newPage();
  await page.goto(url);
  await page.evaluate('new Promise(done => (window.socket = new WebSocket("/socket")).onopen = () => done())');
  await { page, context, browser }[way].close();
  await browser.close();
})();
