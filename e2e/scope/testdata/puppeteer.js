// Uses each kind of target with Puppeteer, which reaches pages through their tabs, and prints what it finds.
/* global start */
const puppeteer = require('puppeteer-core');

const [endpoint, url] = process.argv.slice(2);

(async () => {
  const browser = await puppeteer.connect({ browserWSEndpoint: endpoint || process.env.BROKER_CDP_URL });
  const context = await browser.createBrowserContext();
  const page = await context.newPage();
  await page.goto(url);
  const begin = async (kind, appearance) => (await Promise.all([appearance, page.evaluate(k => start[k](), kind)]))[0];
  const target = kind => begin(kind, context.waitForTarget(candidate => candidate.url().endsWith(`-${kind}`)));

  const popup = await target('popup');
  console.log('popup', await (await popup.page()).title(), popup.opener() === page.target());
  await (await popup.page()).close();

  const frame = await begin('frame', page.waitForFrame(candidate => candidate.url().endsWith('-frame')));
  await frame.locator('button').click();
  await frame.waitForSelector('::-p-text(clicked)');
  console.log('frame', await frame.evaluate(() => location.hostname));

  const worker = await begin('dedicated', new Promise(resolve => page.once('workercreated', resolve)));
  console.log('worker', await worker.evaluate(() => self.constructor.name));
  for (const kind of ['shared', 'service']) {
    const found = await target(kind);
    console.log(found.type(), await (await found.worker()).evaluate(() => self.constructor.name));
  }

  page.once('dialog', dialog => dialog.dismiss());
  console.log('dialog', await page.evaluate(() => confirm('sure?')));

  await context.setCookie({ name: 'added', value: '1', domain: '127.0.0.1' });
  console.log('cookies', await page.evaluate(() => document.cookie));
  console.log('pdf', Buffer.from(await page.pdf()).toString('latin1', 0, 4));

  const session = await page.createCDPSession();
  console.log('page session', (await session.send('Runtime.evaluate', { expression: 'document.title' })).result.value);
  await session.detach();
  const root = await browser.target().createCDPSession();
  console.log('browser session', (await root.send('Target.getBrowserContexts')).browserContextIds.includes(context.id));

  console.log('pages', (await context.pages()).length);
  await context.close();
  await browser.disconnect();
  console.log('done');
})();
