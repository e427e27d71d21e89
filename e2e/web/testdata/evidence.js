// An operator reads what a job has left, and looks for it among much else.
const { PAGE, SITE, brokerctl, colourOf, expect, play } = require('./stage');

/** Logs more than a page could once show, releases its lease, and fails when it is told to. */
async function job() {
  const browser = await require('@playwright/test').chromium.connectOverCDP(process.env.BROKER_CDP_URL);
  const page = await browser.newPage();
  await page.goto(`${process.env.SITE}/lime`);
  await page.evaluate(async () => {
    for (let i = 0; i < 300; i++) console.log(`line ${i} ${'-'.repeat(1000)}`);
    console.log('two\nlines');
    for (const path of ['/fine', '/broken', '/fine']) await (await fetch(path)).text();
  });
  await browser.close();
  process.stdin.once('data', () => process.exit(3));
}

play(async ({ page, button }) => {
  const run = brokerctl('run', '--evidence', 'always', '--job', 'watched', '--', 'node', '-e', `(${job})()`);
  await page.goto(PAGE);
  const problems = page.getByRole('alert').filter({ hasText: 'does not answer' });

  // Files that cannot be had at first come later, and the error goes.
  await page.route(/console\.log|\.jpg/, route => route.abort());
  await page.getByRole('region', { name: 'Recently ended' }).getByRole('link', { name: 'watched' }).click();
  await expect(problems).toHaveCount(2);
  await page.unrouteAll();
  await expect(problems).toHaveCount(0);
  await expect.poll(() => colourOf(page.getByAltText('Last screenshot'))).toBe('lime');

  const rows = name => page.getByRole('group', { name }).locator('tr');
  await expect(rows('Console').filter({ hasText: /line \d+ -/ })).toHaveCount(300);
  await page.getByLabel('Filter console').fill('two');
  await expect(rows('Console')).toHaveText([/two\nlines/]);
  await expect(rows('Requests').first()).toContainText(`500GET ${SITE}/broken`);
  await expect(rows('Requests').filter({ hasText: '/fine' })).toHaveCount(2);

  await expect(page.locator('.heading .pill')).toHaveText('released');
  await expect(page.locator('.heading .pill.good')).toHaveCount(0);
  run.stdin.write('fail');
  await expect(page.locator('.heading .pill.bad')).toHaveText('exit code 3');

  await page.getByRole('link', { name: /^The job/ }).click();
  await expect(page.getByRole('region', { name: 'Evidence outside tests' })).toContainText('/broken');

  // The Go test has stored 120 more, of which "old-0" is the oldest.
  await page.getByRole('link', { name: 'Evidence', exact: true }).click();
  const listed = page.locator('.list tbody tr');
  for (const number of [2, 3]) {
    await expect(listed).toHaveCount(50);
    await button('Next').click();
    await expect(page.getByText(`Page ${number}`)).toBeVisible();
  }
  await expect(listed.last()).toContainText('old-0');
  await expect(button('Next')).toBeDisabled();
  await button('Previous').click();
  await expect(listed).toHaveCount(50);
  await page.getByLabel('Search evidence').fill('RELEASED job=old-0');
  await expect(listed).toHaveText([/old-0/]);
  await listed.getByRole('link').click();
  await expect(rows('Console')).toHaveText([/saved/]);
  await page.goBack();
  await expect(listed).toHaveText([/old-0/]);
  await page.getByLabel('Search evidence').fill('no such thing');
  await expect(page.getByText('Nothing matches the search')).toBeVisible();

  // It has also run 51 jobs, and the oldest has 111 tests.
  await page.getByRole('link', { name: 'Jobs', exact: true }).click();
  await button('Next').click();
  await page.getByRole('link', { name: 'oldest' }).click();
  await expect(listed).toHaveCount(100);
  await button('Next').click();
  await expect(listed).toHaveCount(11);
  await button('Previous').click();
  await page.getByRole('link', { name: 'wobbles' }).click();
  await expect(page.locator('.causes')).toContainText('<i>too slow</i>');
  await page.getByRole('link', { name: 'Attempt 2' }).click();
  await expect(page.getByText('The evidence of what passes is dropped')).toBeVisible();
  await expect(page.locator('.causes')).toHaveCount(0);
});
