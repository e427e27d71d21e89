const { Builder, By } = require('selenium-webdriver');

(async () => {
  const driver = await new Builder().forBrowser('chrome').build();
  await driver.get('http://localhost:3000/');
  await driver.findElement(By.id('text')).sendKeys('typed');
  await driver.findElement(By.css('button')).click();
  console.log('result', await driver.getTitle());
  await driver.quit();
})();
