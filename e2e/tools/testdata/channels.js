// Launches the browsers that are looked for at fixed paths.
(async () => {
  const { default: puppeteer } = await import('puppeteer');
  delete process.env.PUPPETEER_EXECUTABLE_PATH;
  for (const browser of [
    await require('playwright').chromium.launch({ channel: 'chrome' }),
    await require('playwright').chromium.launch({ channel: 'msedge' }),
    await puppeteer.launch({ channel: 'chrome', executablePath: await puppeteer.executablePath('chrome') }),
  ]) {
    console.log('result', await (await browser.newPage()).evaluate('navigator.pdfViewerEnabled'));
    await browser.close();
  }
})();
