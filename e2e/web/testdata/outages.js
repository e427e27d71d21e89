// An operator drives a lease of one replica through another, while the first falls silent and then restarts.
const { PAGE, brokerctl, cause, expect, lease, play } = require('./stage');

play(async ({ page, button }) => {
  const signIn = async () => {
    await page.getByLabel('Token').fill(process.env.WORKER);
    await page.keyboard.press('Enter');
  };
  const { id } = await lease('--ttl', '5m');
  await page.goto(`${PAGE}#/leases/${id}`);
  await signIn();
  await button('Take over').click();
  await expect(button('Hand back')).toBeVisible();

  await cause('freeze');
  await expect(page.locator('.alert.bad').filter({ hasText: 'one' })).toBeVisible();
  await expect(button('Hand back')).toBeVisible();
  await cause('thaw');
  await expect(page.locator('#health')).toHaveText('Ready');
  await expect(button('Hand back')).toBeVisible();

  const handoff = brokerctl('handoff', id);
  await expect.poll(() => handoff.said).toContain('has taken over');
  await button('Sign out').click();
  await signIn();
  await expect(button('Take over')).toBeEnabled({ timeout: 30_000 }); // a lease that was not given up is held for a minute

  await cause('restart');
  await expect(page.getByText(/The replica one restarted at/)).toBeVisible();
});
