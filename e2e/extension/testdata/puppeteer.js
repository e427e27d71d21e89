// Ordinary Puppeteer work in a background tab. It traces while the owner browses.
const assert = require('assert/strict');
const puppeteer = require('puppeteer-core');

const [browserWSEndpoint, site] = process.argv.slice(2);

(async () => {
  const browser = await puppeteer.connect({ browserWSEndpoint });
  assert.match(await browser.version(), /^Chrome\/\d+\.\d+\.\d+/);
  const page = await browser.newPage();
  await page.goto(site);
  await page.type('#text', 'typed');
  await page.locator('::-p-aria(go)').click();
  assert.equal(await page.title(), 'typed');
  assert.ok((await page.accessibility.snapshot()).children.some(node => node.value === 'typed'));
  for (const fullPage of [false, true, false]) {
    assert.equal(Buffer.from(await page.screenshot({ fullPage })).readUInt32BE(16), 800);
  }
  assert.deepEqual((await page.cookies()).map(cookie => cookie.name), ['login']);

  await page.tracing.start({ categories: ['blink.user_timing', 'devtools.timeline', 'loading', 'navigation', 'netlog'] });
  console.log('tracing');
  await page.waitForFunction('localStorage.browsed', { polling: 50 });
  await page.evaluate('performance.mark("own-mark")');
  const trace = Buffer.from(await page.tracing.stop()).toString();
  assert.ok(trace.includes('own-mark'), 'the trace lacks the tab');
  assert.ok(!trace.includes('owners-secret'), "the trace has the owner's tabs");

  await page.goto(`${site}/framed`);
  const frame = await page.waitForFrame(frame => frame.url().endsWith('/frame'));
  await frame.type('#text', 'in a frame');

  const second = await puppeteer.connect({ browserWSEndpoint });
  const [same] = await second.pages();
  // On connecting, Puppeteer lists frames in the order in which their processes answer.
  const sameFrame = await same.waitForFrame(frame => frame.url().endsWith('/frame'));
  assert.equal(await sameFrame.$eval('#text', input => input.value), 'in a frame');
  await second.disconnect();

  const opened = new Promise(resolve => page.once('popup', resolve));
  await page.evaluate('void open("/popup")');
  await (await opened).waitForSelector('#text');
  await page.close();
  assert.equal((await browser.pages()).length, 1);
  await browser.disconnect();
})();
