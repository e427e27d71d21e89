/* global fixture, test */
fixture('form').page('http://localhost:3000/');

test('types', async t => {
  await t.typeText('#text', 'typed').click('button');
  console.log('result', await t.eval(() => document.title));
});
