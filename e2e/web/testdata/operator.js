// An operator signs in, watches a lease come, helps its worker, revokes it and reads its evidence.
const fs = require('fs');
const { PAGE, brokerctl, colourOf, expect, lease, play } = require('./stage');

const { SITE, WORKER, OPERATOR } = process.env;
const markup = name => `<img src=x id=${name}>`;

async function signIn(page, token) {
  await expect(page.getByLabel('Token')).toBeFocused();
  await page.keyboard.insertText(token);
  await page.keyboard.press('Enter');
}

play(async ({ page, button, faults }) => {
  page.on('request', request => request.url().includes(OPERATOR) && faults.push(request.url()));
  await page.goto(PAGE);
  await signIn(page, 'guess');
  await expect(page.getByRole('alert')).toContainText('does not know this token');
  await signIn(page, WORKER);
  await expect(page.getByRole('alert')).toContainText('role operator');
  await signIn(page, OPERATOR);
  await expect(page.getByText('No leases right now')).toBeVisible();
  await expect(page.locator('#browsers')).toContainText('HeadlessChrome');
  await expect(page.locator('body')).not.toContainText('strangers-job');

  // A lease comes, and another worker has to wait.
  const { id, holder, leased } = await lease('--evidence', 'on-failure', '--job', markup('job'), '--label', `a=${markup('label')}`);
  const queued = brokerctl('lease');
  await leased.goto(`${SITE}/login`);
  const card = page.getByRole('link', { name: id });
  for (const name of ['job', 'label', 'title']) await expect(card).toContainText(markup(name));
  await expect.poll(() => colourOf(card.locator('img'))).toBe('lime');
  await expect(page.locator('#capacity')).toContainText('2 of 2');
  await expect(page.locator('#queue')).toContainText('1 worker waiting');
  queued.kill();
  await page.getByLabel('Filter leases').fill('nothing like it');
  await expect(card).toBeHidden();

  // Its worker asks for a person, who opens the lease with the keyboard.
  const handoff = brokerctl('handoff', id, '-m', markup('message'));
  await expect(page.locator('#alerts')).toContainText(markup('message'));
  await expect(page).toHaveTitle(/Needs a person/);
  await page.getByRole('link', { name: 'Open', exact: true }).press('Enter');
  const screen = page.getByAltText('Live view of the page');
  await expect.poll(() => colourOf(screen)).toBe('lime');
  await expect(page.getByRole('group', { name: 'Console' })).toContainText(markup('console'));
  await expect(page.getByRole('group', { name: 'Requests' })).toContainText(`GET ${SITE}/login`);
  await expect(page.locator('img[src=x]')).toHaveCount(0);
  expect(await page.evaluate(() => {
    try { document.body.innerHTML += ''; } catch (error) { return error.name; }
  })).toBe('TypeError');
  await expect.poll(() => faults.splice(0).join()).toContain('Trusted');

  // Until it is taken over, the picture is only a picture.
  const clickField = async () => {
    const { width, height } = await screen.boundingBox();
    await screen.click({ position: { x: width * 0.7, y: height * 0.7 } });
  };
  await leased.evaluate(() => { window.clicks = 0; onclick = () => window.clicks++; });
  await clickField();
  await button('Take over').press('Enter');
  await expect.poll(() => handoff.said).toContain('alice has taken over');
  await expect(button('Hand back')).toBeVisible();
  await clickField();
  await page.keyboard.type('typedX');
  await page.keyboard.press('Backspace');
  await page.keyboard.insertText(' päste');
  await expect(leased.locator('input')).toHaveValue('typed päste');
  expect(await leased.evaluate('clicks')).toBe(1);
  await page.mouse.wheel(0, 100);
  await leased.waitForFunction('scrollY > 0');

  // A second person cannot take it, or send input.
  const second = await page.evaluate(async ([url, token]) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const reader = (await fetch(url, { headers })).body.pipeThrough(new TextDecoderStream()).getReader();
    const [, viewer] = /"viewer":"(\w+)"/.exec((await reader.read()).value);
    const post = async action => (await fetch(url, { method: 'POST', headers, body: JSON.stringify({ viewer, action }) })).text();
    const answers = [await post('take-over'), await post('input'), await post('hand-back')];
    await reader.cancel();
    return answers.join();
  }, [`ui/api/leases/${id}/view`, OPERATOR]);
  expect(second).toMatch(/another person[^]*take over first[^]*take over first/);

  // Leaving is not handing back.
  await page.reload();
  await expect(page.getByText('The worker is waiting for a person')).toBeVisible();
  await expect.poll(() => colourOf(screen)).toBe('lime');
  await button('Take over').click();
  await expect(page.getByLabel('Keyboard of the page')).toBeFocused();
  await page.keyboard.press('Enter');
  await leased.waitForURL(/done\?word=typed/);
  await expect.poll(() => colourOf(screen)).toBe('blue');
  expect(handoff.exitCode).toBe(null);
  await page.keyboard.press('Escape');
  await expect(button('Hand back')).toBeFocused();
  await page.keyboard.press('Enter');
  expect(await handoff.exited).toBe(0);

  // The view follows the active page, unless another is chosen.
  await (await leased.context().newPage()).setContent('<body style="background:red">');
  await expect.poll(() => colourOf(screen)).toBe('red');
  await button('1 done').click();
  await expect.poll(() => colourOf(screen)).toBe('blue');

  await button('Revoke').click();
  await page.getByLabel('Message for the worker').fill('enough');
  await page.getByRole('dialog').getByRole('button', { name: 'Revoke' }).click();
  expect(await holder.exited).toBe(1);
  expect(holder.said).toContain('enough');
  await expect.poll(() => colourOf(page.getByAltText('page-1.jpg'))).toBe('blue');
  await expect(page.getByRole('group', { name: 'Console' })).toContainText(markup('console'));
  await expect(page.getByRole('group', { name: 'Events' })).toContainText('a person took over');
  const [download] = await Promise.all([page.waitForEvent('download'), button('Download network.har').click()]);
  expect(JSON.parse(fs.readFileSync(await download.path())).log.version).toBe('1.2');

  await page.getByRole('link', { name: 'Evidence', exact: true }).click();
  await page.getByRole('row').filter({ hasText: 'revoked' }).getByRole('link', { name: markup('job') }).click();
  await button('Delete evidence').click();
  await button('Delete').click();
  await expect(page.getByText('No evidence yet')).toBeVisible();

  await page.route('**/ui/api/**', route => route.abort());
  await expect(page.locator('#health')).toHaveText('Disconnected');
  await page.unrouteAll();
  await expect(page.locator('#health')).toHaveText('Ready');
  await button('Sign out').click();
  await expect(page.getByLabel('Token')).toBeVisible();
});
