// A person takes over a lease whose worker is Playwright, over a connection that breaks.
const { PAGE, SITE, brokerctl, cause, colourOf, expect, lease, play } = require('./stage');

play(async ({ page, button }) => {
  const { id, leased } = await lease();
  await leased.goto(`${SITE}/code`);
  const handoff = brokerctl('handoff', id, '-m', 'Enter the code');
  await page.goto(`${PAGE}#/leases/${id}`);
  const screen = page.getByAltText('Live view of the page');
  const keys = page.getByLabel('Keyboard of the page');
  await expect.poll(() => colourOf(screen)).toBe('lime');
  await expect(page.getByText('The worker is waiting for a person')).toBeVisible();

  // A double click, as slow as a person's, takes over and no more.
  await expect(button('Take over')).toBeEnabled();
  const place = await button('Take over').boundingBox();
  await page.mouse.move(place.x + place.width / 2, place.y + place.height / 2);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await expect(button('Hand back')).toBeVisible();
  }

  // A paste reaches the page's handler in any frame, and leaves the leases' clipboard alone.
  await leased.locator('#plain').fill('the worker');
  for (const shortcut of ['Control+a', 'Control+x']) await leased.keyboard.press(shortcut);
  await page.context().grantPermissions(['clipboard-write']);
  await page.evaluate(() => navigator.clipboard.writeText('482913'));
  const paste = async field => {
    await field.focus();
    await keys.press('Control+v');
  };
  for (const frame of [leased, leased.frameLocator('#near'), leased.frameLocator('#far')]) {
    await paste(frame.locator('.box').first());
    await expect.poll(() => frame.locator('.box').evaluateAll(boxes => boxes.map(box => box.value).join())).toBe('4,8,2,9,1,3');
  }
  await paste(leased.locator('#plain'));
  await expect(leased.locator('#plain')).toHaveValue('482913');
  await leased.keyboard.press('Control+v');
  await expect(leased.locator('#plain')).toHaveValue('482913the worker');

  // Playwright would dismiss each of these at once.
  const dialog = page.getByRole('alertdialog');
  const ask = async script => {
    await leased.evaluate(`onkeydown = event => { event.preventDefault(); document.title = ${script}; }; 0`);
    await keys.press('x');
  };
  await ask('confirm("<b>Pay?</b>")');
  await expect(dialog).toContainText('<b>Pay?</b>');
  await button('OK').click();
  await expect(leased).toHaveTitle('true');
  await expect(dialog).toBeHidden();
  await ask('confirm("Again?")');
  await button('Cancel').click();
  await expect(leased).toHaveTitle('false');
  await expect(dialog).toBeHidden();
  await ask('prompt("Name?", "nobody")');
  await expect(dialog.getByLabel('Answer')).toHaveValue('nobody');
  await dialog.getByLabel('Answer').fill('somebody');
  await page.keyboard.press('Enter');
  await expect(leased).toHaveTitle('somebody');
  await expect(keys).toBeFocused();
  await leased.evaluate('onkeydown = null');

  // Control outlasts a connection that is closed, and one that falls silent. No message moves the picture under the hand.
  const box = await screen.boundingBox();
  for (const fault of ['cut', 'freeze']) {
    await leased.locator('#plain').fill('');
    await page.route(/\/(view|status)\b/, route => route.abort());
    await cause(fault);
    await expect(page.getByText('Not live: connecting again')).toBeVisible();
    await cause('cut'); // the page's other connections would take long to give up
    await page.keyboard.press('Shift');
    await expect(page.getByRole('region', { name: 'Live view' }).getByRole('alert')).toContainText('does not answer');
    await expect(page.getByText('The page keeps trying')).toBeInViewport();
    expect(await screen.boundingBox()).toEqual(box);
    await page.unrouteAll();
    await expect(page.getByText('Not live')).toBeHidden();
    await page.keyboard.type(fault);
    await expect(leased.locator('#plain')).toHaveValue(fault);
  }

  // A tap clicks, and a finger scrolls. In the other order, Chrome may take the tap for the end of a fling.
  const { x, y, height } = box;
  await leased.evaluate(() => { window.clicks = 0; onclick = () => window.clicks++; });
  await page.touchscreen.tap(x + 300, y + height * 0.9);
  await expect.poll(() => leased.evaluate('clicks')).toBe(1);
  const touchscreen = await page.context().newCDPSession(page);
  for (const [type, down] of [['touchStart', 0.9], ['touchMove', 0.7], ['touchMove', 0.5], ['touchEnd']]) {
    await touchscreen.send('Input.dispatchTouchEvent', { type, touchPoints: down ? [{ x: x + 50, y: y + height * down }] : [] });
  }
  await leased.waitForFunction('Math.abs(scrollY - 200) < 5');
  expect(await leased.evaluate('clicks')).toBe(1);

  // A dialog that the person leaves open is the worker's again.
  expect(handoff.exitCode).toBe(null);
  await ask('"left " + confirm("Sure?")');
  await expect(dialog).toBeVisible();
  await button('Hand back').click();
  expect(await handoff.exited).toBe(0);
  await expect(leased).toHaveTitle('left false');

  // A recorded lease shows a dialog that was open before anybody looked.
  const recorded = await lease('--evidence', 'on-failure', '--job', 'second');
  await recorded.leased.goto(`${SITE}/code`);
  const opened = recorded.leased.waitForEvent('dialog');
  recorded.leased.on('dialog', () => {});
  const answered = recorded.leased.evaluate('confirm("Early?")');
  await opened;
  await page.evaluate(id => { location.hash = `#/leases/${id}`; }, recorded.id);
  await expect(dialog).toContainText('Early?');
  await button('Take over').click();
  await button('OK').click();
  expect(await answered).toBe(true);

  // The question names its lease, and goes with that lease's view.
  await button('Revoke').click();
  await expect(page.getByRole('dialog')).toContainText(recorded.id);
  await expect(page.getByRole('dialog')).toContainText('second');
  await page.goBack();
  await expect(page.getByRole('heading', { level: 1 })).not.toHaveText('second');
  await expect(page.getByRole('dialog')).toHaveCount(0);
  expect(recorded.holder.exitCode).toBe(null);
}, { hasTouch: true, viewport: { width: 1280, height: 900 } });
