// Prints what pages see in a lease's default context, and in a context with Playwright's own options.
/* global start, report */
const { chromium } = require('playwright-core');

const [endpoint, url] = process.argv.slice(2);

async function describe(name, context, kinds) {
  const page = await context.newPage();
  await page.goto(url);
  console.log(name, 'page', await page.evaluate(() => report));
  for (const kind of kinds) console.log(name, kind, await page.evaluate(kind => start[kind](), kind));
  console.log(name, 'size', await page.evaluate(() => `${innerWidth}x${innerHeight}`));
}

(async () => {
  const browser = await chromium.connectOverCDP(endpoint);
  await describe('default', browser.contexts()[0], ['popup', 'frame', 'dedicated']);
  await describe('own', await browser.newContext({
    userAgent: 'Client/2.0', locale: 'fr-CA', timezoneId: 'America/Lima', viewport: { width: 640, height: 480 },
  }), ['popup', 'frame']);
  await browser.close();
})();
