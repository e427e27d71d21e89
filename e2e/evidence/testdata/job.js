// A job that closes its browser like any other, and then exits with a given code.
const { chromium } = require('playwright-core');

(async () => {
  const [url, code] = process.argv.slice(2);
  const browser = await chromium.launch();
  const page = await browser.newPage();
  await page.goto(url);
  await page.evaluate(() => console.log('from the job'));
  await browser.close();
  process.exitCode = Number(code);
})();
