exports.config = {
  specs: ['./wdio.spec.js'],
  capabilities: [{ browserName: 'chrome', 'wdio:chromedriverOptions': { binary: '/usr/bin/chromedriver' } }],
  logLevel: 'error',
};
