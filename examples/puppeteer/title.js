// Prints a page's title with Puppeteer.
// Usage: brokerctl run -- node examples/puppeteer/title.js URL
const puppeteer = require('puppeteer-core');

/** @param {string} url */
async function main(url) {
  const browserWSEndpoint = process.env.BROKER_CDP_URL;
  if (!browserWSEndpoint || !url) throw new Error('usage: brokerctl run -- node title.js URL');

  // Connecting takes a lease, and closing releases it. The broker's browser stays.
  const browser = await puppeteer.connect({ browserWSEndpoint });
  try {
    const page = await browser.newPage();
    await page.goto(url);
    console.log(await page.title());
  } finally {
    await browser.close();
  }
}

main(process.argv[2]).catch(error => {
  console.error(error.message);
  process.exitCode = 1;
});
