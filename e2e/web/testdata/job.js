// A Playwright job waits, runs and goes red, and the address that it prints leads to the cause.
const { PAGE, SITE, brokerctl, expect, lease, play } = require('./stage');

play(async ({ page }) => {
  const row = text => page.getByRole('row').filter({ hasText: text });
  const { holder } = await lease(); // the broker's only one
  const suite = ['node', require.resolve('@playwright/test/cli'), 'test', '--config', 'testdata/shop'];
  const run = brokerctl('run', '--job', 'shop #412', '--video', '--', ...suite);
  run.stdout.resume();
  await page.goto(`${PAGE}#/jobs`);
  await expect(row('shop #412')).toContainText('queued');
  holder.kill();
  expect(await run.exited).toBe(1);
  await expect(row('shop #412')).toContainText(/failed, exit code 1.*1 failed.*1 passed/);

  await page.goto('about:blank');
  await page.goto(/http\S+#\/jobs\/[\w-]+/.exec(run.said)[0]);
  await expect(row('shows the basket')).toContainText('passed');
  await page.getByRole('link', { name: 'pays by card' }).click();
  await expect(page.locator('.causes')).toContainText('Received: "Something went wrong"');
  await expect(page.locator('.causes')).toContainText('502');
  const rows = name => page.getByRole('group', { name }).locator('tr');
  await expect(rows('Requests').first()).toContainText(`502POST ${SITE}/api/pay`);
  const logged = rows('Console').filter({ hasText: 'payment failed: the card service timed out' });
  await expect(logged).toBeInViewport();
  await expect(rows('Console').filter({ hasText: 'basket loaded' })).toHaveCount(1);
  await expect(page.getByAltText('Last screenshot')).toHaveJSProperty('naturalWidth', 960);
  const video = page.locator('video');
  await expect.poll(() => video.evaluate(video => video.readyState)).toBeGreaterThan(0);
  await expect(page.locator('.lane i.bad')).not.toHaveCount(0);

  // One cursor moves the video and the lists.
  const cursor = page.getByLabel('Time', { exact: true });
  const played = () => video.evaluate(video => video.currentTime);
  await cursor.press('Home');
  const first = await played();
  await cursor.press('End');
  expect(await played()).toBeGreaterThan(first);
  await cursor.press('Home');
  await expect(logged).not.toHaveAttribute('aria-current');
  await logged.getByRole('button').click();
  await expect(logged).toHaveAttribute('aria-current', 'true');
  if (process.env.PICTURE) {
    await page.waitForTimeout(2000); // for the player's spinner to fade
    await page.screenshot({ path: process.env.PICTURE, clip: { x: 0, y: 0, width: 1280, height: 860 } });
  }

  await page.getByRole('link', { name: 'shop #412' }).click();
  await page.getByLabel('Search tests').fill('basket');
  await expect(page.locator('.list tbody tr:visible')).toHaveText([/shows the basket/]);

  // A job that fails while it is watched, and has no tests.
  const watched = brokerctl('run', '--job', '<b>watched</b>', '--', 'sh', '-c', 'read line; exit 3');
  await page.getByRole('link', { name: 'Jobs', exact: true }).click();
  await expect(row('watched')).toContainText('running');
  await page.getByLabel('Search jobs').fill('WATCHED');
  await expect(row('shop #412')).toBeHidden();
  await page.getByRole('link', { name: '<b>watched</b>' }).click();
  await expect(page.getByText('The job has reported no test')).toBeVisible();
  watched.stdin.write('\n');
  await expect(page.locator('.heading .pill.bad')).toHaveText('failed, exit code 3');
  await page.goto(`${PAGE}#/jobs/neverwas`);
  await expect(page.getByRole('heading', { name: 'The broker does not know the job neverwas' })).toBeVisible();
}, { viewport: { width: 1280, height: 900 } });
