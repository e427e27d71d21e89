// Runs one Karma test in Chrome, which gets no debugging flag, and in ChromeHeadless, whose fixed port is taken.
// It needs a network of its own.
const { once } = require('events');
const net = require('net');
const karma = require('karma');

(async () => {
  await once(net.createServer().listen(9222, '127.0.0.1').unref(), 'listening');
  const config = await karma.config.parseConfig(null, {
    plugins: [require('karma-chrome-launcher')],
    browsers: ['Chrome', 'ChromeHeadless'],
    files: [`${__dirname}/karma-spec.js`],
    reporters: [],
    singleRun: true,
  }, { promiseConfig: true, throwErrors: true });
  const server = new karma.Server(config, process.exit);
  server.on('run_complete', (browsers, results) => console.log(results.success, 'passed'));
  await server.start();
})();
