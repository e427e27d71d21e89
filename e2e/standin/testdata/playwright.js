// Launches Chromium in each of Playwright's ways, and prints the broker's browser for each.
const assert = require('assert/strict');
const { execFileSync } = require('child_process');

const [name, site] = process.argv.slice(2);
const { chromium } = require(name);

async function check(page) {
  await page.goto(site);
  await page.fill('#text', 'typed');
  await page.click('button');
  assert.equal(await page.title(), 'typed');
  assert.ok(await page.evaluate(() => matchMedia('(hover: hover)').matches));
  const { leases } = JSON.parse(execFileSync(process.env.BROKERCTL, ['leases', '-o', 'json']));
  console.log(leases.at(-1).browserId);
}

async function launch(options) {
  const browser = await chromium.launch(options);
  assert.equal(browser.contexts().length, 0);
  await check(await browser.newPage());
  await browser.close();
}

(async () => {
  await launch({});
  await launch({ channel: 'chromium', env: {}, args: ['--disable-gpu', '--disable-setuid-sandbox'] });

  const context = await chromium.launchPersistentContext('');
  assert.deepEqual(context.pages().map(page => page.url()), ['about:blank']);
  await check(context.pages()[0]);
  await context.close();

  await launch({ headless: false });
  await launch({ channel: 'chrome' });
  await assert.rejects(chromium.connect(process.env.BROKER_CDP_URL), /BROKER_PLAYWRIGHT_URL/);
})();
