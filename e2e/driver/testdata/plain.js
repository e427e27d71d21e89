// A script that knows of no server.
const assert = require('assert/strict');
const fs = require('fs');
const { Builder, By } = require('selenium-webdriver');
const chrome = require('selenium-webdriver/chrome');
const firefox = require('selenium-webdriver/firefox');

const [browser, downloads] = process.argv.slice(2);

(async () => {
  const driver = await new Builder().forBrowser(browser)
    .setChromeOptions(new chrome.Options().setUserPreferences({ 'download.default_directory': downloads }))
    .setChromeService(new chrome.ServiceBuilder(process.env.SE_CHROMEDRIVER).loggingTo(`${downloads}/driver.log`))
    .setFirefoxOptions(new firefox.Options().setPreference('browser.download.folderList', 2).setPreference('browser.download.dir', downloads))
    .build();
  await driver.get(await require('./site')('mine'));
  assert.deepEqual([await driver.getTitle(), await driver.executeScript('return isSecureContext')], ['mine', true]);

  await driver.findElement(By.id('file')).sendKeys(__filename);
  await driver.findElement(By.id('text')).sendKeys(__filename);
  assert.deepEqual(await driver.executeScript('return Promise.all([text.value, file.files[0].text()])'), [__filename, fs.readFileSync(__filename, 'utf8')]);

  await driver.findElement(By.css('a')).click();
  await driver.wait(() => fs.existsSync(`${downloads}/report.txt`), 60_000);
  assert.match(fs.readFileSync(`${downloads}/report.txt`, 'utf8'), /mine/);

  if (browser === 'chrome') {
    assert.match(fs.readFileSync(`${downloads}/driver.log`, 'utf8'), /Browser Broker/);

    await driver.executeScript('file.value = ""; file.webkitdirectory = true');
    await driver.findElement(By.id('file')).sendKeys(`${__dirname}/suite`);
    const chosen = await driver.wait(() => driver.executeScript('return file.files.length && [...file.files].map(f => f.webkitRelativePath)'));
    assert.deepEqual(chosen.sort(), fs.readdirSync(`${__dirname}/suite`).map(name => `suite/${name}`));

    fs.writeFileSync(`${downloads}/page.html`, '<title>from the disk</title>');
    await driver.get(`file://${downloads}/page.html`);
    assert.equal(await driver.getTitle(), 'from the disk');
  }
  await driver.quit();
})();
