const { test, expect } = require('@playwright/test');

test.describe.serial('in turn', () => {
  test('fails on the retry', () => expect(test.info().retry).toBe(0));
  test('fails and is then skipped', () => expect(1).toBe(2));
  test('is never run', () => {});
});
test('is expected to fail', () => {
  test.fail();
  expect(1).toBe(2);
});
test('passes against expectation', () => test.fail());
test('is skipped', () => test.skip(true, 'no stock today'));
test('has no page', () => expect({ total: 5 }).toEqual({ total: 6 }));
test('meets two errors', async ({ page }) => {
  await page.goto('/lime');
  await page.evaluate(async () => {
    await new Promise(resolve => Object.assign(new Image(), { onerror: resolve, src: '/missing.png' }));
    await fetch('/broken');
  });
  expect('paid').toBe('unpaid');
});
