// Prints the site's title for the lease's profile, logs in as another user, and leaves in the given way.
const [way, site, user, endpoint = process.env.BROKER_CDP_URL] = process.argv.slice(2);

async function login(page) {
  await page.goto(site);
  console.log(await page.title());
  await page.goto(`${site}/login?${user}`);
}

async function playwright() {
  const browser = await require('playwright-core').chromium.connectOverCDP(endpoint);
  const context = await browser.newContext();
  await login(await context.newPage());
  return { browser, context };
}

const ways = {
  async playwright() {
    const { browser, context } = await playwright();
    await context.close();
    await browser.close();
    await (await playwright()).browser.close(); // a second lease finds the first one's login
  },
  async puppeteer() {
    const browser = await require('puppeteer-core').connect({ browserWSEndpoint: endpoint });
    const page = await browser.newPage();
    await login(page);
    await page.close();
    await browser.close();
  },
  async disconnect() {
    await (await playwright()).browser.close();
  },
  async fail() {
    await ways.puppeteer();
    process.exitCode = 3;
  },
  async die() {
    await playwright();
    process.kill(process.pid, 'SIGKILL');
  },
};
ways[way]();
