// One worker. Like one of Playwright Test's, it gets a browser once and makes a context for each test.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { chromium } = require('playwright-core');
const { runTest } = require('./steps');
const { runSession } = require('./webdriver');

/** @typedef {import('playwright-core').Browser | import('puppeteer-core').Browser} Browser */

/** @param {string | undefined} executablePath */
const puppeteer = executablePath => require('puppeteer-core').launch({
  executablePath, headless: 'shell', args: ['--no-sandbox'], handleSIGTERM: false, acceptInsecureCerts: true,
});

/** @type {Record<string, () => Promise<Browser>>} */
const ways = {
  leased: () => chromium.launch(), // under brokerctl run
  marked: () => chromium.launch({ env: { ...process.env, BROKER_TESTS_WORKER: String(process.pid) } }),
  url: () => chromium.connectOverCDP(String(process.env.BROKER_CDP_URL)),
  connect: () => chromium.connect(String(process.env.BROKER_PLAYWRIGHT_URL)),
  server: () => chromium.connect(String(process.env.BENCH_SERVER)),
  own: () => chromium.launch({ executablePath: process.env.BENCH_BROWSER }),
  'puppeteer-leased': () => puppeteer(process.env.PUPPETEER_EXECUTABLE_PATH),
  'puppeteer-own': () => puppeteer(process.env.BENCH_BROWSER),
};
const connect = ways[process.argv[2]];

/** @type {(from: Browser, url: string) => ReturnType<import('playwright-core').Browser['newContext'] | import('puppeteer-core').Browser['createBrowserContext']>} */
const newContext = (from, url) => 'newContext' in from ? from.newContext({ ignoreHTTPSErrors: url.startsWith('https') }) : from.createBrowserContext();

/** @type {Browser | undefined} */
let browser;
/** @type {{ close(): Promise<void> } | undefined} */
let held;

let marked = 0;

/**
 * Tells of a test as Playwright Test and pytest do under brokerctl run.
 * @param {'running' | 'passing' | 'passed'} outcome
 */
function mark(outcome) {
  if (process.argv[2] !== 'marked') return;
  if (outcome === 'running') marked++;
  const said = { title: `test ${marked} of ${process.pid}`, outcome, worker: String(process.pid) };
  fs.appendFileSync(String(process.env.BROKER_TESTS_FILE), JSON.stringify(said) + '\n');
}

/** @param {() => Promise<Browser>} open */
async function timeFirstScript(open) {
  const began = performance.now();
  const fresh = /** @type {import('playwright-core').Browser} */ (await open());
  const page = await fresh.newPage();
  assert.equal(await page.evaluate('6 * 7'), 42);
  const took = performance.now() - began;
  await fresh.close();
  return took;
}

/** @type {Record<string, (argument: string, times: number) => Promise<number | void>>} */
const orders = {
  async test(url, times) {
    browser ??= await connect();
    await held?.close();
    held = undefined;
    for (let i = 0; i < times; i++) {
      const context = await newContext(browser, url);
      mark('running');
      await runTest(await context.newPage(), url);
      mark('passing');
      await context.close();
      mark('passed');
    }
  },

  async hold(url) {
    browser ??= await connect();
    const context = held = await newContext(browser, url);
    await runTest(await context.newPage(), url);
  },

  async sessions(url, times) {
    for (let i = 0; i < times; i++) await runSession(url, process.argv[2] === 'shell' ? process.env.BENCH_BROWSER : undefined);
  },

  start: () => timeFirstScript(connect),
  launch: flag => timeFirstScript(() => chromium.launch({
    executablePath: process.argv[2] === 'own' ? process.env.BENCH_BROWSER : undefined, args: [flag],
  })),

  // Each test connects anew, and uses the default context's page if there is one.
  async visit(url, times) {
    for (let i = 0; i < times; i++) {
      const fresh = /** @type {import('playwright-core').Browser} */ (await connect());
      const [context] = fresh.contexts();
      await context.clearCookies();
      const page = context.pages()[0] ?? await context.newPage();
      await runTest(page, url);
      await page.evaluate('localStorage.clear()');
      await fresh.close();
    }
  },
};

process.on('message', async (/** @type {string[]} */ [order, argument, times]) => {
  process.send?.(await orders[order](argument, Number(times)) ?? '');
});
process.on('SIGTERM', async () => {
  await browser?.close();
  process.exit();
});
process.send?.('');
