const { expect, test } = require(process.env.FIXTURES ?? '@playwright/test');

async function visit(page, colour, name) {
  await page.goto(`/${colour}?${name}`);
  await page.evaluate(name => console.log(`inside-${name}`), name);
}

test('logs in', async ({ page }) => {
  await visit(page, 'lime', 'login');
  await page.evaluate(() => fetch('/lime', { headers: { authorization: 'Bearer s3cret-of-the-first' } }).then(() => {}));
});

test.describe('cart', () => {
  test('pays <b>[now](x)/../\u001b[2J', async ({ page }, { retry }) => {
    await visit(page, 'red', 'pays');
    await page.setContent('<body style="background: red"><input type=password style="position: absolute">');
    await page.fill('input', 's3cret-typed');
    if (!retry) await page.evaluate(() => console.log('left over: s3cret-of-the-first'));
    await page.evaluate(() => fetch('/broken').then(() => {}));
    expect(await page.inputValue('input'), retry ? 'it still holds s3cret-typed' : undefined).toBe('paid');
  });
});

test('wobbles', async ({ page }, { retry }) => {
  await visit(page, 'blue', 'wobbles');
  expect(retry).toBe(1);
});

test.skip('later', () => {});
