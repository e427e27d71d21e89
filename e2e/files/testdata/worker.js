// Uploads a file and a folder from the given disk, downloads to it, and prints what arrived.
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const [library, disk] = process.argv.slice(2);
const endpoint = process.env.BROKER_CDP_URL;
const file = `${disk}/tree/sub/up.txt`;
const html = `<input id=one type=file><input id=tree type=file webkitdirectory>
  <a download=down.txt href="data:,${library}">get</a>`;

const libraries = {
  async playwright() {
    const browser = await require('playwright-core').chromium.connectOverCDP(endpoint);
    const page = await browser.newPage();
    const download = async () => {
      const [started] = await Promise.all([page.waitForEvent('download'), page.click('a')]);
      return [started.suggestedFilename(), await started.path()];
    };
    return { browser, page, upload: (input, path) => page.setInputFiles(input, path), download };
  },
  async puppeteer() {
    const downloadBehavior = { policy: 'allow', downloadPath: `${disk}/out` };
    const browser = await require('puppeteer-core').connect({ browserWSEndpoint: endpoint, downloadBehavior });
    const page = await browser.newPage();
    const download = async () => {
      await page.click('a');
      while (!fs.existsSync(`${disk}/out/down.txt`)) await sleep(10); // Puppeteer has no event for it
      return ['down.txt', `${disk}/out/down.txt`];
    };
    return { browser, page, upload: async (input, path) => (await page.$(input)).uploadFile(path), download };
  },
};

(async () => {
  fs.mkdirSync(`${disk}/tree/sub`, { recursive: true });
  fs.writeFileSync(file, library);
  fs.utimesSync(file, 1e9, 1e9);
  const { browser, page, upload, download } = await libraries[library]();
  await page.setContent(html);
  for (const [input, path] of [['#one', file], ['#tree', `${disk}/tree`]]) {
    await upload(input, path);
    while (!await page.$eval(input, ({ files }) => files.length)) await sleep(10); // Chrome lists a folder later
    console.log(await page.$eval(input, async ({ files: [file] }) =>
      [file.name, file.webkitRelativePath, file.lastModified, await file.text()].join(' ')));
  }
  const [name, path] = await download();
  console.log(name, fs.readFileSync(path, 'utf8'));
  await browser.close();
})();
