import { test } from 'vitest';
import { page } from 'vitest/browser';

test('types', async () => {
  document.body.innerHTML = '<input>';
  await page.getByRole('textbox').fill('typed');
  console.log('result', document.querySelector('input').value);
});
