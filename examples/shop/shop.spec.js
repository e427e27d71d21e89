const { test, expect } = require('@playwright/test');

test('shows the basket', async ({ page }) => {
  await page.goto('/');
  await expect(page.getByRole('heading')).toHaveText('Your basket');
});

test('pays', async ({ page }) => {
  await page.goto('/');
  await page.getByRole('button', { name: 'Pay' }).click();
  await expect(page.getByRole('status')).not.toBeEmpty();
  expect(await page.getByRole('status').textContent()).toBe('Paid');
});
