/* global $, browser, it */
it('types', async () => {
  await browser.url('http://localhost:3000/');
  await $('#text').setValue('typed');
  await $('button').click();
  console.log('result', await browser.getTitle());
});
