// Prints a page's title with the named library.
const [name, url] = process.argv.slice(2);
const library = require(name);
const endpoint = process.env.BROKER_CDP_URL;

(async () => {
  const browser = await (library.chromium?.connectOverCDP(endpoint) ?? library.connect({ browserWSEndpoint: endpoint }));
  const page = await browser.newPage();
  await page.goto(url);
  console.log(await page.title());
  await browser.close();
})();
