const assert = require('assert/strict');
const puppeteer = require('puppeteer-core');

const executablePath = process.env.PUPPETEER_EXECUTABLE_PATH; // which the package puppeteer reads by itself

async function followPrerenderedLink(page) {
  const session = await page.createCDPSession();
  const settled = new Promise(resolve => session.on('Preload.prerenderStatusUpdated', event => {
    if (event.status === 'Ready' || event.status === 'Failure') resolve();
  }));
  await session.send('Preload.enable');
  await page.addScriptTag({ type: 'speculationrules', content: '{"prerender": [{"urls": ["/next"]}]}' });
  await settled;
  const [response] = await Promise.all([page.waitForNavigation(), page.evaluate(() => location.assign('/next'))]);
  assert.equal(response.status(), 200);
}

(async () => {
  for (const pipe of [false, true]) {
    const browser = await puppeteer.launch({ executablePath, pipe, headless: pipe ? 'shell' : true });
    const pages = await browser.pages();
    assert.deepEqual(pages.map(page => page.url()), ['about:blank']);
    await pages[0].goto(process.argv[2]);
    assert.equal(await pages[0].title(), 'form');
    // Unlike the browser that suits Playwright, Puppeteer's has no mouse.
    assert.equal(await pages[0].evaluate(() => matchMedia('(hover: hover)').matches), false);
    if (process.argv[3] === 'launched') assert.equal(await pages[0].evaluate('navigator.pdfViewerEnabled'), !pipe);
    assert.equal((await browser.screens()).length, 1);
    if (process.argv[3] === 'launched') await followPrerenderedLink(pages[0]);
    await browser.close();
  }
})();
