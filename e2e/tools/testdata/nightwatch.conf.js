module.exports = {
  src_folders: ['nightwatch.spec.js'],
  webdriver: { start_process: true, server_path: '/usr/bin/chromedriver' },
  test_settings: { default: { desiredCapabilities: { 'browserName': 'chrome', 'goog:chromeOptions': { args: ['--no-sandbox'] } } } },
};
