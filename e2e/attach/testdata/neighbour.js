// An ordinary client of a Playwright server. It opens one page at once, and another at SIGUSR2.
const { once } = require('node:events');
const { chromium } = require('playwright-core');

const [endpoint, url] = process.argv.slice(2);

(async () => {
  const signal = once(process, 'SIGUSR2');
  const browser = await chromium.connect(endpoint);
  for (const name of ['first', 'second']) {
    const page = await browser.newPage();
    await page.goto(url);
    console.log(name, await page.title());
    await signal;
  }
  await browser.close();
})();
