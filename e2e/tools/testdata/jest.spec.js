/* global page, test */
test('types', async () => {
  await page.goto('http://localhost:3000/');
  await page.type('#text', 'typed');
  await page.click('button');
  process.stdout.write(`result ${await page.title()}\n`);
}, 60000);
