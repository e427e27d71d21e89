module.exports = config => config.set({
  frameworks: ['mocha'], plugins: ['karma-mocha', 'karma-chrome-launcher'], files: ['karma.spec.js'], browsers: ['ChromeHeadless'], singleRun: true,
});
