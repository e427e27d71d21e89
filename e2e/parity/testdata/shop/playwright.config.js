// An ordinary project, which knows nothing of the broker.
const { defineConfig, devices } = require('@playwright/test');

module.exports = defineConfig({
  testDir: 'tests',
  snapshotPathTemplate: 'baselines/{arg}{ext}',
  fullyParallel: true,
  workers: 2,
  timeout: 180_000,
  expect: { timeout: 60_000, toHaveScreenshot: { threshold: 0 } },
  reporter: [['line'], ['json', { outputFile: 'report.json' }]],
  webServer: { command: 'node server.js', url: 'http://localhost:3000/login', timeout: 180_000 },
  use: { baseURL: 'http://localhost:3000', trace: 'on' },
  projects: [
    { name: 'setup', testMatch: /\.setup\.js/ },
    {
      name: 'chromium',
      dependencies: ['setup'],
      use: { ...devices['Desktop Chrome'], storageState: 'test-results/session.json' },
    },
  ],
});
