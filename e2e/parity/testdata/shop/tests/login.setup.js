const { test, expect } = require('@playwright/test');

test('sign in', async ({ page }) => {
  await page.goto('/');
  await page.getByLabel('Name').fill('ada');
  await page.getByRole('button').click();
  await expect(page.getByRole('heading')).toHaveText('Welcome, ada');
  await page.context().storageState({ path: 'test-results/session.json' });
});
