// Tabs and browsers fail while an operator watches.
const { PAGE, SITE, cause, colourOf, expect, lease, play } = require('./stage');

play(async ({ page }) => {
  const screen = page.getByAltText('Live view of the page');
  const open = id => page.evaluate(id => { location.hash = id && `#/leases/${id}`; }, id);
  const card = id => page.locator('.card', { hasText: id });
  await page.goto(PAGE);

  const crashing = await lease();
  await crashing.leased.goto(`${SITE}/lime`);
  await expect.poll(() => colourOf(card(crashing.id).locator('img'))).toBe('lime');
  (await crashing.leased.context().newCDPSession(crashing.leased)).send('Page.crash').catch(() => {});
  await expect(card(crashing.id)).toContainText('Not live: the page crashed');
  await open(crashing.id);
  await expect(page.getByText('Not live: the page crashed')).toBeVisible();
  crashing.holder.kill();
  await expect(page.getByText('It did not ask for evidence')).toBeVisible();
  await expect(page.locator('.heading .pill')).toHaveText('released');

  const { id, leased } = await lease();
  await leased.goto(`${SITE}/lime`);
  await open(id);
  await expect.poll(() => colourOf(screen)).toBe('lime');
  await cause('freeze');
  await expect(page.getByText('Not live: the page does not answer, and neither does its browser')).toBeVisible();
  await expect(page.locator('#health')).not.toHaveText('Ready');
  await cause('thaw');
  await expect(page.getByText('Not live')).toBeHidden();
  await expect(page.locator('#health')).toHaveText('Ready');

  // The header still tells of a crash when another browser has long been started.
  await cause('kill');
  await expect(page.locator('.heading .pill')).toHaveText('browser lost');
  await expect(page.locator('#health')).toHaveText('Lost a browser');
  await expect(page.locator('#alerts')).toContainText('was lost at');
  await open('');
  await expect(page.getByRole('region', { name: 'Recently ended' }).getByRole('row').filter({ hasText: id })).toContainText('browser lost');
  await expect(page.getByRole('region', { name: 'Recently ended' }).getByRole('row').filter({ hasText: crashing.id })).toContainText('released');
  await open('neverwas');
  await expect(page.getByRole('heading', { name: 'The broker does not know the lease neverwas' })).toBeVisible();
});
