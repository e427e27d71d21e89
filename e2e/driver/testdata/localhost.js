// Asks for its own localhost in bursts, while another worker does so through the same server.
const assert = require('assert/strict');
const { once } = require('events');
const { chromium } = require('playwright-core');

const name = process.argv[2];

(async () => {
  const site = await require('./site')(name);
  const browser = await chromium.connect(process.env.BROKER_PLAYWRIGHT_URL);
  const page = await browser.newPage();
  await page.request.get(site); // and its connection is kept alive
  const both = once(process, 'SIGUSR2');
  console.log('connected');
  await both;
  await page.route('**/*', async route => route.fulfill({ response: await route.fetch() }));
  for (let round = 0; round < 5; round++) {
    const answers = await Promise.all([page.goto(site), ...Array.from({ length: 10 }, () => page.request.get(site))]);
    for (const answer of answers) assert.match(await answer.text(), new RegExp(`<title>${name}<`));
  }
  await browser.close();
})();
