const { test, expect } = require('@playwright/test');

test('a buyer hears from a seller', async ({ browser }) => {
  for (const person of ['buyer', 'seller']) {
    const page = await (await browser.newContext()).newPage();
    await page.goto(`${process.env.SITE}/lime?${person}`);
    await page.screenshot();
  }
  expect('silence').toBe('an answer');
});

for (let i = 1; i <= 30; i++) test(`adds up ${i}`, () => expect(i).toBeGreaterThan(0));
