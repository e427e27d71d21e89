// Loads a page from a HAR file alone, and prints the title that it ends up with.
const { chromium } = require('playwright-core');

(async () => {
  const [har, url] = process.argv.slice(2);
  const browser = await chromium.connectOverCDP(process.env.BROKER_CDP_URL);
  const page = await browser.newPage();
  await page.routeFromHAR(har, { notFound: 'abort' });
  await page.evaluate(to => { location.href = to; }, url);
  await page.waitForFunction(() => location.pathname === '/shop' && document.title);
  console.log(await page.title());
  await browser.close();
})();
