// Connects Playwright to each URL, and prints the result of a sum in a page there.
const { chromium } = require('playwright-core');

(async () => {
  for (const url of process.argv.slice(2)) {
    const browser = await chromium.connectOverCDP(url);
    const page = await browser.contexts()[0].newPage();
    console.log(String(await page.evaluate(() => 1 + 1)));
    await browser.close();
  }
})();
