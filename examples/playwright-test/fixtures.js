// Playwright Test on leased browsers. Tests import `test` from here and need no other change.
const base = require('@playwright/test');

exports.expect = base.expect;

exports.test = base.test.extend({
  // Each Playwright worker connects once and so holds one lease. Each test still gets a fresh context in it.
  browser: [
    async ({ playwright }, use) => {
      const url = process.env.BROKER_CDP_URL;
      if (!url) throw new Error('BROKER_CDP_URL is not set. Run: brokerctl run -- npx playwright test');
      // No timeout here or below: on a full broker, connecting waits in the queue, up to the broker's limit.
      const browser = await playwright.chromium.connectOverCDP(url, { timeout: 0 });
      await use(browser);
      await browser.close();
    },
    { scope: 'worker', timeout: 0 },
  ],
});
