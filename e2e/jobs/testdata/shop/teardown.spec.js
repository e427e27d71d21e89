const { expect, test: base } = require(process.env.FIXTURES ?? '@playwright/test');

// It is set up before the page, so it fails when the page has closed.
const test = base.extend({
  late: [async ({ baseURL }, use, { retry }) => {
    await use(baseURL);
    expect(retry).toBe(1);
  }, { auto: true }],
});

test('tidies up', async ({ page }) => {
  await page.goto('/lime');
  await page.evaluate(() => console.log('inside-tidies'));
});
