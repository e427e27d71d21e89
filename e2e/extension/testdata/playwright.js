// Ordinary Playwright work in a background tab, beside other sessions and a second client.
const assert = require('assert/strict');
const { chromium } = require('playwright-core');

const [endpoint, site, trace] = process.argv.slice(2);

(async () => {
  const browser = await chromium.connectOverCDP(endpoint);
  const context = browser.contexts()[0];
  await assert.rejects(browser.newContext(), /--borrow/);
  await context.tracing.start({ screenshots: true, snapshots: true });
  await context.addInitScript('window.early = true');
  await context.exposeFunction('double', n => 2 * n);
  await context.route('**/mocked', route => route.fulfill({ body: 'mock' }));

  const page = await context.newPage();
  await page.setViewportSize({ width: 640, height: 480 });
  await page.goto(site);
  await page.fill('#text', 'typed');
  await page.getByRole('button', { name: 'go' }).click();
  assert.equal(await page.title(), 'typed');
  assert.match(await page.locator('body').ariaSnapshot(), /textbox: typed/);
  for (const fullPage of [false, true, false]) {
    assert.equal((await page.screenshot({ fullPage })).readUInt32BE(16), 640);
  }
  assert.deepEqual((await context.cookies()).map(cookie => cookie.name), ['login']);
  assert.match(await (await page.request.get(`${site}/headers`)).text(), /login=owner/);
  page.once('dialog', dialog => dialog.accept('answer'));
  assert.equal(await page.evaluate('prompt()'), 'answer');
  const [popup] = await Promise.all([page.waitForEvent('popup'), page.evaluate('void open("/popup")')]);
  await popup.fill('#text', 'in a popup');
  await popup.close();
  await context.tracing.stop({ path: trace });

  const [worker] = await Promise.all([page.waitForEvent('worker'), page.goto(`${site}/framed`)]);
  const stillWorks = async () => {
    assert.deepEqual(
      await page.evaluate('Promise.all([early, double(2), innerWidth, fetch("/mocked").then(r => r.text())])'),
      [true, 4, 640, 'mock']);
    await page.frameLocator('iframe').locator('#text').fill('in a frame');
    assert.equal(await page.frames()[1].evaluate('early'), true);
  };
  await stillWorks();
  assert.equal(await worker.evaluate('answer'), 42);

  const session = await context.newCDPSession(page);
  for (const domain of ['Runtime', 'Page', 'Network']) await session.send(`${domain}.enable`);
  await session.send('Emulation.setDeviceMetricsOverride', { width: 300, height: 300, deviceScaleFactor: 1, mobile: false });
  for (const domain of ['Runtime', 'Fetch']) await session.send(`${domain}.disable`);
  await session.detach();

  const second = await chromium.connectOverCDP(endpoint);
  const [same] = second.contexts()[0].pages();
  assert.equal(await same.title(), 'framed');
  assert.equal(await same.frameLocator('iframe').locator('#text').inputValue(), 'in a frame');
  await second.close();

  await page.reload();
  await stillWorks();
  await browser.close();
})();
