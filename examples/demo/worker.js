// One of the demo's workers. It signs in, and then adds an item to its basket for each line on stdin.
// Usage: brokerctl run -- node worker.js URL NAME
const readline = require('node:readline');
const { chromium } = require('playwright-core');

/**
 * @param {string} url
 * @param {string} name
 */
async function main(url, name) {
  const browser = await chromium.connectOverCDP(process.env.BROKER_CDP_URL ?? '');
  const page = await browser.contexts()[0].newPage();
  await page.goto(url);
  await page.getByLabel('Name').fill(name);
  await page.getByRole('button', { name: 'Sign in' }).click();

  const requests = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  while (!(await requests.next()).done) {
    await page.getByRole('button', { name: 'Add to basket' }).click();
    await page.reload();
    console.log(await page.getByRole('status').textContent());
  }
  await browser.close();
}

main(process.argv[2], process.argv[3]).catch(error => {
  console.error(error.message);
  process.exit(1);
});
