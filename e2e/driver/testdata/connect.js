// A client of connect(), which also names the host's files, programs and addresses.
const assert = require('assert/strict');
const fs = require('fs');

const [client, address, site, secrets, ownPort] = process.argv.slice(2);
const { chromium, webkit } = require(client);
const launching = options => ({ headers: { 'x-playwright-launch-options': JSON.stringify(options) } });

(async () => {
  const browser = await chromium.connect(address, launching({
    args: ['--user-agent=launched'], executablePath: `${secrets}/program`, downloadsPath: secrets, tracesDir: secrets,
  }));
  for (let i = 0; i < 3; i++) {
    const context = await browser.newContext();
    const page = await context.newPage();
    await page.goto(site);
    assert.deepEqual(await page.evaluate('[localStorage.length, localStorage.left = 1]'), [0, 1]);
    await context.close();
  }
  const page = await browser.newPage();
  await page.goto(site);
  assert.equal(await page.evaluate('navigator.userAgent'), 'launched');
  await page.setInputFiles('#file', __filename);
  assert.equal(await page.evaluate('file.files[0].text()'), fs.readFileSync(__filename, 'utf8'));
  const [download] = await Promise.all([page.waitForEvent('download'), page.evaluate('location = "/report"')]);
  assert.equal(String(Buffer.concat(await (await download.createReadStream()).toArray())), 'the report');
  assert.equal((await page.request.get(site)).status(), 200);
  await assert.rejects(page.request.get('http://127.0.0.1:1/'), /ECONNREFUSED/);

  await assert.rejects(page.request.get(ownPort), /own ports/);
  await assert.rejects(download._artifact._channel.saveAs({ path: `${secrets}/saved` }, {}));
  const cdp = await page.context().newCDPSession(page);
  const { result: { objectId } } = await cdp.send('Runtime.evaluate', { expression: 'file' });
  await assert.rejects(cdp.send('DOM.setFileInputFiles', { objectId, files: [`${secrets}/secret.txt`] }), /closed to it/);
  await assert.rejects(page.goto(`file://${secrets}/secret.txt`));
  await browser.close();

  await assert.rejects(chromium.connect(address, launching({ args: [`--renderer-cmd-prefix=${secrets}/program`] })), /would reach the broker's host/);
  await assert.rejects(webkit.connect(address), /broker drivers install 1\.\d+ webkit/);

  // Only the client can reach the broker's own port, so this shows who has connected.
  const exposed = await chromium.connect(address, { exposeNetwork: '<loopback>' });
  const near = await exposed.newPage();
  assert.match(await (await near.goto(ownPort)).text(), /browserbroker_/);
  await exposed.close();
})();
