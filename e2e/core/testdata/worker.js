// Signs in to the form under a name, meets the other workers, and prints what it sees.
const [library, url, name] = process.argv.slice(2);
const endpoint = process.env.BROKER_CDP_URL;

const libraries = {
  async playwright() {
    const browser = await require('playwright-core').chromium.connectOverCDP(endpoint);
    const [context] = browser.contexts();
    return { browser, page: await context.newPage(), pages: () => context.pages() };
  },
  async puppeteer() {
    const browser = await require('puppeteer-core').connect({ browserWSEndpoint: endpoint });
    return { browser, page: await browser.newPage(), pages: () => browser.pages() };
  },
};

(async () => {
  const { browser, page, pages } = await libraries[library]();
  await page.goto(url);
  await page.type('#text', name);
  await page.click('button');
  const seen = await page.evaluate(() => globalThis.meet());
  console.log(seen, (await pages()).length);
  await browser.close();
})();
