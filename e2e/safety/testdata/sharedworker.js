// Closes contexts just as their shared workers start, and then launches with an option that watches targets.
const { chromium } = require('playwright-core');

(async () => {
  const browser = await chromium.launch();
  for (const delay of [0, 3, 6, 10, 20]) {
    const page = await browser.newPage();
    await page.goto(process.argv[2]);
    await page.evaluate(() => { new SharedWorker('/worker.js'); });
    await page.waitForTimeout(delay);
    await page.context().close();
    await (await chromium.launch({ args: ['--user-agent=x'] })).close();
  }
  await browser.close();
})();
