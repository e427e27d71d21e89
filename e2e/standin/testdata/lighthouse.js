// Lighthouse launches with chrome-launcher, and then connects Puppeteer by the port alone.
const assert = require('assert/strict');
const puppeteer = require('puppeteer-core');

(async () => {
  const { launch } = await import('chrome-launcher');
  const chrome = await launch({ chromeFlags: ['--headless=new'], connectionPollInterval: 100, maxConnectionRetries: 600 });
  const browser = await puppeteer.connect({ browserURL: `http://127.0.0.1:${chrome.port}` });
  const page = await browser.newPage();
  await page.goto(process.argv[2]);
  assert.equal(await page.title(), 'form');
  await browser.disconnect();
  chrome.kill();
})();
