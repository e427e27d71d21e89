const { test, expect } = require('@playwright/test');

test.use({ video: 'on', screenshot: 'only-on-failure' });

test('a failure leaves its evidence', async ({ page }) => {
  await page.goto('/');
  await expect(page.getByRole('listitem')).toHaveCount(2);
  expect(await page.title()).toBe('Another shop');
});
