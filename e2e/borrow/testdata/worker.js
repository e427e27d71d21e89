// Does ordinary work in a borrowed lease's background tab, and prints what it sees.
const [library, url] = process.argv.slice(2);
const endpoint = process.env.BROKER_CDP_URL;

const libraries = {
  async playwright() {
    const browser = await require('playwright-core').chromium.connectOverCDP(endpoint);
    return [browser, browser.contexts()[0]];
  },
  async puppeteer() {
    const browser = await require('puppeteer-core').connect({ browserWSEndpoint: endpoint });
    return [browser, browser.defaultBrowserContext()];
  },
};

(async () => {
  const [browser, context] = await libraries[library]();
  console.log((await context.pages()).length, 'pages');
  const page = await context.newPage();
  await page.goto(url);
  await page.type('#text', 'typed');
  await page.click('button');
  console.log(await page.title(), await page.evaluate(() => document.cookie));
  console.log(Buffer.from(await page.screenshot()).toString('latin1', 1, 4));
  console.log((await context.pages()).length, 'pages');
  await browser.close();
})();
