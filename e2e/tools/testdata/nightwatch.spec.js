exports.types = async browser => {
  await browser.navigateTo('http://localhost:3000/').setValue('#text', 'typed').click('button');
  console.log('result', await browser.getTitle());
  await browser.end();
};
