// What the users of Selenium Grid rely on.
const assert = require('assert/strict');
const fs = require('fs');
const os = require('os');
const { Builder, By } = require('selenium-webdriver');
const { FileDetector } = require('selenium-webdriver/remote');

const [hub, browserName, site] = process.argv.slice(2);

(async () => {
  const driver = await new Builder().usingServer(hub).withCapabilities({ browserName, webSocketUrl: true, 'se:downloadsEnabled': true }).build();
  await driver.get(site);

  driver.setFileDetector(new FileDetector());
  await driver.findElement(By.id('file')).sendKeys(__filename);
  assert.deepEqual(await driver.executeScript('return Promise.all([file.files[0].name, file.files[0].text()])'), ['grid.js', fs.readFileSync(__filename, 'utf8')]);

  const { result } = await (await driver.getBidi()).send({ method: 'browsingContext.getTree', params: {} });
  assert.deepEqual(result.contexts.map(context => context.url), [`${site}/`]);
  if (browserName === 'chrome') {
    const cdp = await driver.createCDPConnection('page');
    assert.equal((await cdp.send('Runtime.evaluate', { expression: '6 * 7' })).result.result.value, 42);
  }

  await driver.executeScript('location = "/report"');
  await driver.wait(async () => (await driver.getDownloadableFiles()).includes('report.txt'), 60_000);
  const folder = fs.mkdtempSync(`${os.tmpdir()}/downloads-`);
  await driver.downloadFile('report.txt', folder);
  await driver.wait(() => fs.existsSync(`${folder}/report.txt`)); // the client unzips it unawaited
  assert.equal(fs.readFileSync(`${folder}/report.txt`, 'utf8'), 'the report');
  fs.rmSync(folder, { recursive: true });
  await driver.deleteDownloadableFiles();
  assert.deepEqual(await driver.getDownloadableFiles(), []);
  await driver.quit();
})();
