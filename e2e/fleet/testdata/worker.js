// Runs one job after another, each in a lease of its own, until SIGTERM. It retries nothing, and exits at a failure.
const assert = require('node:assert');
const puppeteer = require('puppeteer-core');

const [url, browserWSEndpoint = process.env.BROKER_CDP_URL] = process.argv.slice(2);
let stopping = false;
process.on('SIGTERM', () => (stopping = true));

(async () => {
  while (!stopping) {
    const browser = await puppeteer.connect({ browserWSEndpoint });
    const page = await browser.newPage();
    await page.goto(url);
    assert.equal(await page.title(), 'form');
    await browser.close();
    console.log('passed');
  }
})();
