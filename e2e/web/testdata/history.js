// A developer and a team lead look at the runs of a real suite.
const { PAGE, brokerctl, expect, play } = require('./stage');

play(async ({ page }) => {
  const row = text => page.getByRole('row').filter({ hasText: text });
  const picture = name => process.env.PICTURES && page.screenshot({ path: `${process.env.PICTURES}/${name}.png` });
  const labels = ['repository=acme/shop', 'run=7', 'branch=fix-cart', 'commit=0123456789abcdef'].flatMap(label => ['--label', label]);
  const suite = ['node', require.resolve('@playwright/test/cli'), 'test', '--config', '../jobs/testdata/results', 'outcomes'];
  const shard = n => brokerctl('run', '--job', 'e2e #7', ...labels, '--label', `shard=${n}/2`, '--', ...suite, `--shard=${n}/2`, '--fully-parallel');

  const holder = brokerctl('run', '--job', 'agent', '--slots', '2', '--', 'sleep', '600');
  await page.goto(PAGE);
  await expect(page.locator('main')).toContainText('agent');
  const runs = [shard(1), shard(2)];
  await expect.poll(() => runs[0].said).toContain('#/jobs/');
  await picture('full');
  await page.getByRole('link', { name: 'Jobs', exact: true }).click();
  await expect(row('e2e #7').first()).toContainText(/queued.*set aside/);
  await picture('queued');
  holder.kill();
  await Promise.all(runs.map(run => run.exited));
  await expect(row('fix-cart').filter({ hasText: 'failed, exit code 1' })).toHaveCount(2);
  await picture('jobs');

  await page.getByRole('link', { name: 'Tests', exact: true }).click();
  await expect(row('has no page')).toContainText('1 (100%)');
  await picture('tests');
  await page.getByRole('searchbox').fill('two errors');
  await expect(row('has no page')).toHaveCount(0);
  await page.reload();
  await expect(page.getByRole('searchbox')).toHaveValue('two errors');
  await page.getByRole('link', { name: 'meets two errors' }).click();
  await expect(row('e2e #7')).toContainText('502');
  await picture('past');
  await page.getByRole('link', { name: 'Open' }).click();
  await expect(page.locator('.causes')).toContainText("expect('paid').toBe('unpaid')");
  await expect(page.getByAltText('Last screenshot')).toBeVisible();
  await picture('test');
  await page.getByRole('link', { name: 'e2e #7' }).first().click();
  await expect(row('is skipped')).toContainText('no stock today');
  await picture('job');

  await page.getByRole('link', { name: 'Usage', exact: true }).click();
  await expect(page.locator('.bars li')).toHaveCount(30);
  await expect(row('acme/shop')).toBeVisible();
  await picture('usage');

  const pair = brokerctl('run', '--video', '--', ...suite.slice(0, 3), '--config', 'testdata/pair', '--output', process.env.RESULTS);
  await pair.exited;
  await page.goto(/http\S+#\/jobs\/[\w-]+/.exec(pair.said)[0]);
  await page.getByRole('link', { name: 'a buyer hears from a seller' }).click();
  await expect(page.locator('video')).toHaveCount(2);
  await picture('pair');
  await page.goBack();
  await row('adds up 30').scrollIntoViewIfNeeded();
  const scrolled = await page.evaluate('scrollY');
  expect(scrolled).toBeGreaterThan(0);
  await page.getByRole('link', { name: 'Usage', exact: true }).dispatchEvent('click'); // which does not scroll to it
  await expect(page.locator('.bars li')).toHaveCount(30);
  await page.goBack();
  await expect.poll(() => page.evaluate('scrollY')).toBe(scrolled);
});
