const assert = require('assert/strict');
const { firefox } = require('playwright-core-firefox');

(async () => {
  const site = await require('./site')('mine');
  const headers = { 'x-playwright-launch-options': '{"channel": "moz-firefox"}' };
  const browser = await firefox.connect(process.env.BROKER_PLAYWRIGHT_URL, { headers });
  const page = await browser.newPage();
  await page.goto(site);
  assert.match(await page.evaluate('document.title + navigator.userAgent'), /^mine.*Firefox/);
  assert.equal((await page.request.get(site)).status(), 200);
  await browser.close();
})();
