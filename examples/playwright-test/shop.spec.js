const path = require('node:path');
const { test, expect } = require('./fixtures');

test.beforeEach(async ({ page }) => {
  await page.route('http://shop.test/', route => route.fulfill({ path: path.join(__dirname, '../demo/shop.html') }));
  await page.goto('http://shop.test/');
});

for (const name of ['red', 'green', 'blue']) {
  test(`${name} starts with an empty basket and fills it`, async ({ page }) => {
    await expect(page.getByRole('status')).toHaveText('nobody has 0 in the basket');
    await page.getByLabel('Name').fill(name);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.getByRole('button', { name: 'Add to basket' }).click();
    await page.reload();
    await expect(page.getByRole('status')).toHaveText(`${name} has 1 in the basket`);
  });
}
