const { test, expect } = require('@playwright/test');

let site;
test.beforeAll(async () => { site = await require('../site')('shop'); });

for (const [title, path] of [['opens', ''], ['pays', 'broken'], ['leaves', '']]) {
  test(title, async ({ page }) => {
    await page.goto(site);
    await page.evaluate(text => console.log(text), `inside ${title}`);
    expect(await page.evaluate(async path => (await fetch(path)).status, site + path)).toBe(200);
  });
}
