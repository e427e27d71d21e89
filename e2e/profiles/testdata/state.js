// Starts a Playwright context from one storageState file, prints the site's title, and writes its state to another.
const { chromium } = require('playwright-core');

const [site, from, to] = process.argv.slice(2);

(async () => {
  const browser = await chromium.connectOverCDP(process.env.BROKER_CDP_URL);
  const context = await browser.newContext({ storageState: from });
  const page = await context.newPage();
  await page.goto(site);
  console.log(await page.title());
  await page.evaluate(() => new Promise(resolve => { indexedDB.open('db').onsuccess = () => resolve(); }));
  await context.storageState({ path: to, indexedDB: true });
  await browser.close();
})();
