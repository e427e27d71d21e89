module.exports = { outputDir: process.env.RESULTS, workers: 1, timeout: 120_000, expect: { timeout: 60_000 }, use: { viewport: { width: 960, height: 540 } } };
