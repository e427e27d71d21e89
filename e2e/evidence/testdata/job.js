// A job that asks for a person in vain, closes its browser like any other, and then exits with a given code.
const { spawn } = require('child_process');
const { once } = require('events');
const { chromium } = require('playwright-core');

(async () => {
  const [url, code, brokerctl] = process.argv.slice(2);
  const browser = await chromium.launch();
  const page = await browser.newPage();
  await page.goto(url);
  await page.evaluate(() => console.log('from the job'));
  const handoff = spawn(brokerctl, ['handoff']);
  console.log(String(await once(handoff.stderr, 'data')));
  handoff.kill();
  await browser.close();
  process.exitCode = Number(code);
})();
