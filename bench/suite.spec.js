// The benchmark's test, as a suite of Playwright Test.
const { test } = require('@playwright/test');
const { runTest } = require('./steps');

test.use({ ignoreHTTPSErrors: process.env.BENCH_URL?.startsWith('https') });
test.describe.configure({ mode: 'parallel' });
for (let i = 0; i < Number(process.env.BENCH_TESTS); i++) test(`test ${i}`, ({ page }) => runTest(page, String(process.env.BENCH_URL)));
