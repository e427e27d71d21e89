// The project knows nothing of the broker.
module.exports = { workers: 1, retries: 1, timeout: 0, reporter: 'list', outputDir: process.env.RESULTS, use: { baseURL: process.env.SITE } };
