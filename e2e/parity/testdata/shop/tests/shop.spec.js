const { createHash } = require('crypto');
const fs = require('fs');
const { test, expect } = require('@playwright/test');

test('looks right', async ({ page }) => {
  await page.goto('/');
  await expect(page.locator('time')).toHaveText('21:00:00'); // the worker is in Tokyo
  await page.getByText('Teapot').hover();
  await expect(page.getByText('Teapot')).toHaveCSS('background-color', 'rgb(255, 215, 0)');
  await expect(page).toHaveScreenshot('shop.png', { fullPage: true });
});

test('mocks, in a new tab too', async ({ page, context }) => {
  await context.route('**/api/products', route => route.fulfill({ json: [{ name: 'Mock', price: 1 }] }));
  await page.goto('/');
  await expect(page.getByRole('listitem')).toHaveText(['Mock: 1']);
  const [help] = await Promise.all([context.waitForEvent('page'), page.getByText('Help').click()]);
  await expect(help.getByRole('listitem')).toHaveText(['Mock: 1']);
});

test('upload', async ({ page }, info) => {
  const [path, content] = [info.outputPath('receipt.bin'), Buffer.alloc(3 << 20, 'receipt')];
  fs.writeFileSync(path, content);
  fs.utimesSync(path, 1e9, 1e9);
  await page.goto('/');
  await page.getByLabel('Receipt').setInputFiles(path);
  await expect(page.locator('output')).toHaveText(`receipt.bin ${1e12} ${createHash('sha256').update(content).digest('hex')}`);
});

test('download', async ({ page }, info) => {
  await page.goto('/');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Orders').click()]);
  await download.saveAs(info.outputPath(download.suggestedFilename()));
  expect(fs.readFileSync(info.outputPath('orders.csv'), 'utf8')).toBe('ada,Kettle,30\n'.repeat(50_000));
});
