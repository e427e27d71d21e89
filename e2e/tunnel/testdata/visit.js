// Prints the text of each URL, or its error, each from a lease of its own.
const { execSync } = require('node:child_process');
const http = require('node:http');
const puppeteer = require('puppeteer-core');

(async () => {
  execSync('PATH=$PATH:/usr/sbin:/sbin ip address add 10.7.0.1 dev lo');
  http.createServer((_, response) => response.end('worker')).listen(3000);
  for (const url of process.argv.slice(2)) {
    const browser = await puppeteer.connect({ browserWSEndpoint: process.env.BROKER_CDP_URL });
    const page = await browser.newPage();
    console.log(await page.goto(url).then(response => response.text(), error => error.message.split(' ')[0]));
    await browser.close();
  }
  process.exit();
})();
