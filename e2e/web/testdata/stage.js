// What the scripts share: a person's browser on the broker's page, and workers of that broker.
const { chromium, expect: hasty } = require('@playwright/test');
const { spawn } = require('child_process');
const { once } = require('events');

const { PAGE, CTL, ADDR, WORKER = '', SITE, BROKER_CDP_URL } = process.env;
const expect = hasty.configure({ timeout: 60_000 });

const children = [];
function brokerctl(...args) {
  const child = spawn(CTL, args, { env: { ...process.env, BROKER_ADDR: ADDR, BROKER_TOKEN: WORKER } });
  children.push(Object.assign(child, { said: '', exited: once(child, 'close').then(([code]) => code) }));
  child.stderr.on('data', data => { child.said += data; });
  return child;
}

/** Takes a lease, and opens a page in it with Playwright. */
async function lease(...flags) {
  const holder = brokerctl('lease', '--viewport', '1000x500', ...flags);
  const { id, cdpUrl } = JSON.parse(await once(holder.stdout, 'data'));
  return { id, holder, leased: await (await chromium.connectOverCDP(cdpUrl)).contexts()[0].newPage() };
}

/** Has the Go test do what it serves at a path of the site. */
const cause = async path => expect((await fetch(`${SITE}/${path}`)).ok).toBe(true);

/** The primary colour near the top of a picture. */
const colourOf = picture => picture.evaluate(async image => {
  await image.decode?.().catch(() => {}); // the next frame has replaced it
  const context = new OffscreenCanvas(10, 10).getContext('2d');
  if (image.naturalWidth !== 0) context.drawImage(image, 0, 0, 10, 10);
  return { '1,0,0': 'red', '0,1,0': 'lime', '0,0,1': 'blue' }[[...context.getImageData(5, 2, 1, 1).data.slice(0, 3)].map(n => n >> 7)];
});

/** Runs a scene, in which the page must not throw, break its policy or ask another site. */
async function play(scene, options) {
  const stuck = new Promise((_, reject) => setTimeout(reject, 8 * 60_000, new Error('the scene is stuck')));
  try {
    const browser = await chromium.connectOverCDP(BROKER_CDP_URL);
    const page = await browser.newPage(options);
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on('pageerror', error => faults.push(error.message));
    page.on('console', message => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', request => /^http/.test(request.url()) && !request.url().startsWith(PAGE) && faults.push(request.url()));
    await Promise.race([stuck, scene({ page, faults, button: name => page.getByRole('button', { name, exact: true }) })]);
    expect(faults).toEqual([]);
    await browser.close();
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
  for (const child of children) child.kill();
  await Promise.all(children.map(child => child.exited));
  process.exit();
}

module.exports = { PAGE, SITE, brokerctl, cause, colourOf, expect, lease, play };
