const assert = require('assert/strict');
const puppeteer = require('puppeteer-core');

const executablePath = process.env.PUPPETEER_EXECUTABLE_PATH; // which the package puppeteer reads by itself

(async () => {
  for (const pipe of [false, true]) {
    const browser = await puppeteer.launch({ executablePath, pipe });
    const pages = await browser.pages();
    assert.deepEqual(pages.map(page => page.url()), ['about:blank']);
    await pages[0].goto(process.argv[2]);
    assert.equal(await pages[0].title(), 'form');
    // Unlike the browser that suits Playwright, Puppeteer's has no mouse.
    assert.equal(await pages[0].evaluate(() => matchMedia('(hover: hover)').matches), false);
    await browser.close();
  }
  await assert.rejects(puppeteer.launch({ executablePath, args: ['--js-flags=--expose-gc'] }), /flag.*--js-flags/);
})();
