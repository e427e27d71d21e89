// Uses each kind of target with Playwright, and prints what it finds.
/* global start */
const { chromium } = require('playwright-core');

const [endpoint, url] = process.argv.slice(2);
const path = address => new URL(address).pathname + new URL(address).search;

(async () => {
  const browser = await chromium.connectOverCDP(endpoint || process.env.BROKER_CDP_URL);
  const context = await browser.newContext();
  await context.addInitScript(() => { globalThis.prepared = true; });
  const page = await context.newPage();
  await page.goto(url);
  const begin = async (kind, appearance) => (await Promise.all([appearance, page.evaluate(k => start[k](), kind)]))[0];

  for (const kind of ['popup', 'noopener']) {
    const popup = await begin(kind, context.waitForEvent('page'));
    await popup.click('button');
    console.log(kind, path(popup.url()), await popup.evaluate(() => [globalThis.prepared, Boolean(opener)]));
    await Promise.all([popup.waitForEvent('close'), popup.close()]);
  }

  const frame = await begin('frame', page.waitForEvent('framenavigated'));
  await frame.click('button');
  console.log('frame', await frame.textContent('button'), await frame.evaluate(() => globalThis.prepared));

  const worker = await begin('dedicated', page.waitForEvent('worker'));
  console.log('worker', path(worker.url()), await worker.evaluate(() => self.constructor.name));
  const service = await begin('service', context.waitForEvent('serviceworker'));
  console.log('service worker', path(service.url()), await service.evaluate(() => self.constructor.name));
  console.log('shared worker', typeof await page.evaluate(() => start.shared()));

  page.once('dialog', dialog => dialog.accept(`${dialog.type()} ${dialog.message()}`));
  console.log('dialog', await page.evaluate(() => prompt('name?')));

  await context.route('**/mocked', route => route.fulfill({ body: 'from the mock' }));
  console.log('route', await page.evaluate(() => fetch('/mocked').then(response => response.text())));
  await context.addCookies([{ name: 'added', value: '1', url }]);
  console.log('cookies', await page.evaluate(() => document.cookie), (await context.cookies()).length);
  await context.grantPermissions(['geolocation']);
  await context.setGeolocation({ latitude: 47, longitude: 8 });
  console.log('position', await page.evaluate(() =>
    new Promise(resolve => navigator.geolocation.getCurrentPosition(({ coords }) => resolve(coords.latitude)))));
  console.log('screenshot', (await page.screenshot()).readUInt32BE(16));

  const session = await context.newCDPSession(page);
  console.log('page session', (await session.send('Runtime.evaluate', { expression: 'document.title' })).result.value);
  const { browserContextId } = (await session.send('Target.getTargetInfo')).targetInfo;
  await session.detach();
  const root = await browser.newBrowserCDPSession();
  const { targetInfos } = await root.send('Target.getTargets');
  console.log('browser session', targetInfos
    .filter(target => target.browserContextId === browserContextId && target.url.includes('/site/'))
    .map(target => target.type).filter(type => !['iframe', 'worker'].includes(type)).sort().join());
  await root.detach();

  page.once('dialog', dialog => { console.log('dialog', dialog.type()); return dialog.accept(); });
  await page.evaluate(() => { onbeforeunload = event => event.preventDefault(); });
  await page.click('button');
  await Promise.all([page.waitForEvent('close'), page.close({ runBeforeUnload: true })]);
  await context.close();
  await browser.close();
  console.log('done');
})();
