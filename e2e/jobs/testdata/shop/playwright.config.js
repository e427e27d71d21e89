// The project knows nothing of the broker.
module.exports = { workers: 1, retries: 1, reporter: 'dot', outputDir: process.env.RESULTS, use: { baseURL: process.env.SITE } };
