// One Playwright worker. Like one of Playwright Test's, it gets a browser once and makes a context for each test.
const assert = require('node:assert/strict');
const { chromium } = require('playwright-core');

/** @typedef {import('playwright-core').Browser} Browser */
/** @typedef {import('playwright-core').Page} Page */

/** @type {Record<string, () => Promise<Browser>>} */
const ways = {
  leased: () => chromium.launch(), // under brokerctl run
  url: () => chromium.connectOverCDP(String(process.env.BROKER_CDP_URL)),
  server: () => chromium.connect(String(process.env.BENCH_SERVER)),
  own: () => chromium.launch({ executablePath: process.env.BENCH_BROWSER }),
};
const connect = ways[process.argv[2]];

/** @type {Browser | undefined} */
let browser;
/** @type {Page | undefined} */
let held;

/**
 * @param {Page} page
 * @param {string} url
 * @param {string} word
 */
async function fillForm(page, url, word) {
  page.setDefaultTimeout(0); // 64 workers on a small machine take long
  await page.goto(url);
  await page.fill('#text', word);
  await page.click('button');
  assert.equal(await page.title(), word);
}

/** @type {Record<string, (url: string, times: number) => Promise<number | void>>} */
const orders = {
  async test(url, times) {
    browser ??= await connect();
    await held?.close();
    for (let i = 0; i < times; i++) {
      const context = await browser.newContext();
      await fillForm(await context.newPage(), url, `test ${i}`);
      await context.close();
    }
  },

  async hold(url) {
    browser ??= await connect();
    held = await browser.newPage();
    await held.goto(url);
  },

  async start() {
    const began = performance.now();
    const fresh = await connect();
    const page = await fresh.newPage();
    assert.equal(await page.evaluate('6 * 7'), 42);
    const took = performance.now() - began;
    await fresh.close();
    return took;
  },

  // Each test connects anew, and uses the default context's page if there is one.
  async visit(url, times) {
    for (let i = 0; i < times; i++) {
      const fresh = await connect();
      const [context] = fresh.contexts();
      await context.clearCookies();
      await fillForm(context.pages()[0] ?? await context.newPage(), url, `test ${i}`);
      await fresh.close();
    }
  },
};

process.on('message', async (/** @type {string[]} */ [order, url, times]) => {
  process.send?.(await orders[order](url, Number(times)) ?? '');
});
process.on('SIGTERM', async () => {
  await browser?.close();
  process.exit();
});
process.send?.('');
