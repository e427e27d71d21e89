const { test } = require('@playwright/test');

test('opens', async ({ page }) => {
  await page.goto('http://localhost:3001/');
  console.log('result', await page.getByText('served').textContent());
});
