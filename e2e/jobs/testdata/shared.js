// A runner other than Playwright Test: three tests on one page, each marked with one call.
const puppeteer = require('puppeteer-core');

(async () => {
  const browser = await puppeteer.launch({ executablePath: process.env.CHROME_BIN });
  const page = await browser.newPage();
  const cdp = await page.createCDPSession();
  for (const [title, colour, outcome] of [['first', 'lime', 'passed'], ['second', 'red', 'failed'], ['third', 'blue', 'passed']]) {
    await page.goto(`${process.argv[2]}/${colour}`);
    await page.evaluate(title => console.log(`inside-${title}`), title);
    await cdp.send('Browser.getVersion', { brokerTest: { title, outcome, error: outcome === 'failed' ? 'it is red' : '' } });
  }
  await browser.close();
  process.exitCode = 1;
})();
