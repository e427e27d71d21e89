// A suite with one red test, for the job views.
const { test, expect } = require('@playwright/test');

test.beforeEach(({ page }) => page.goto(`${process.env.SITE}/checkout`));

test('shows the basket', ({ page }) => expect(page.getByText('Teapot')).toBeVisible());

test('pays by card', async ({ page }) => {
  await page.getByLabel('Card').pressSequentially('4242 4242 4242 4242', { delay: 30 });
  await page.getByRole('button', { name: 'Pay' }).click();
  await page.getByRole('status').getByText(/./).waitFor();
  expect(await page.getByRole('status').textContent()).toBe('Thank you');
});
