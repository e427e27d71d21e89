module.exports = {
  workers: 1, retries: 1, timeout: 0, outputDir: process.env.RESULTS, use: { baseURL: process.env.SITE },
  reporter: [['json', { outputFile: `${process.env.RESULTS}.json` }]],
};
