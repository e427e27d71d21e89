// Launches with an extension and a camera's video that are only on this worker's disk.
const assert = require('assert/strict');
const { createHash } = require('crypto');
const { once } = require('events');
const fs = require('fs');
const { chromium } = require('playwright-core');
const puppeteer = require('puppeteer-core');

process.chdir(process.argv[2]);

function extension(name, permissions) {
  fs.mkdirSync(name);
  const manifest = { manifest_version: 3, name, short_name: 'proxy', version: '1', permissions, unknown: { key: 1 }, background: { service_worker: 'a.js' },
    content_scripts: [{ matches: ['<all_urls>'], js: ['mark.js'] }] };
  fs.writeFileSync(`${name}/manifest.json`, `\ufeff// {\n${JSON.stringify(manifest)}`);
  fs.writeFileSync(`${name}/a.js`, '');
  fs.writeFileSync(`${name}.js`, 'document.title = chrome.runtime.id');
  fs.symlinkSync(`../${name}.js`, `${name}/mark.js`);
  fs.writeFileSync(`${name}/popup.html`, '<title>popup</title>');
  return fs.realpathSync(name);
}

(async () => {
  const server = require('http').createServer((_, response) => response.setHeader('content-type', 'text/html').end()).listen(0);
  await once(server, 'listening');
  const site = `http://localhost:${server.address().port}/`;
  const folder = extension('addon', []);
  const id = createHash('sha256').update(folder).digest('hex').slice(0, 32).replace(/./g, digit => String.fromCharCode(97 + parseInt(digit, 16)));
  const marked = async page => {
    await page.goto(site);
    await page.waitForFunction(`document.title === '${id}'`);
  };

  fs.writeFileSync('camera.y4m', `YUV4MPEG2 W32 H16 F5:1 C420jpeg\nFRAME\n${'a'.repeat(32 * 16 * 1.5)}`);
  const context = await chromium.launchPersistentContext('', { channel: 'chromium', args: [
    '--disable-extensions-except=addon', `--load-extension=${folder}`,
    '--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream', '--use-file-for-fake-video-capture=camera.y4m'] });
  const worker = context.serviceWorkers()[0] ?? await context.waitForEvent('serviceworker');
  assert.equal(worker.url(), `chrome-extension://${id}/a.js`);
  const [page] = context.pages();
  await marked(page);
  assert.equal(await page.evaluate('navigator.mediaDevices.getUserMedia({ video: true }).then(s => s.getTracks()[0].getSettings().width)'), 32);
  await page.goto(`chrome-extension://${id}/popup.html`);
  assert.equal(await page.title(), 'popup');
  await context.close();

  const browser = await puppeteer.launch({ executablePath: process.env.PUPPETEER_EXECUTABLE_PATH, pipe: true, enableExtensions: true });
  assert.equal(await browser.installExtension(folder), id);
  await marked(await browser.newPage());
  await browser.close();

  await assert.rejects(chromium.launchPersistentContext('', { channel: 'chromium', args: [`--load-extension=${extension('vpn', ['proxy'])}`] }));
  process.exit();
})();
