// Usage: random.js CLIENT FROM TO. Runs a random sequence of actions for each seed, and reports their results and the client's events.
const fs = require('fs');
const kit = require('./kit');

const { site, other } = kit;
const [client, from, to] = process.argv.slice(2);
const isPlaywright = client === 'playwright';
const disk = process.env.DISK;

const html = '<!doctype html><input id=text><input id=file type=file><button onclick="document.title=text.value">go</button>';
const routes = {
  '/': html,
  '/redirect': (request, response) => response.writeHead(302, { location: new URL(request.url, site).searchParams.get('to') }).end(),
  '/cookie': (request, response) => response.setHeader('set-cookie', `n${request.url.length}=1`).end(request.headers.cookie),
  '/missing': (_, response) => response.writeHead(404).end('no'),
  '/cut': request => request.socket.destroy(),
  '/file': (_, response) => response.setHeader('content-disposition', 'attachment; filename=a.txt').end('downloaded'),
  '/worker.js': 'onmessage = e => fetch("/in-worker").then(r => r.text()).then(text => postMessage([e.data, text.length]))',
  '/shared.js': 'let n = 0; onconnect = e => e.ports[0].postMessage(++n)',
  '/sw.js': 'onmessage = e => e.source.postMessage(e.data)',
};

const event = (emitter, name, wanted = () => true) => new Promise(resolve => emitter.on(name, value => wanted(value) && resolve(value)));
const loaded = frame => frame.waitForFunction('document.readyState === "complete" && location.href !== "about:blank"', ...isPlaywright ? [0, { polling: 5 }] : [{ polling: 5 }]);

// Each action ends only when all that it causes has been heard, so that a local browser gives the same report every time.
const actions = {
  async navigate({ page, pick, n }) {
    const target = `${pick([site, other])}/?${n}`;
    const response = await page.goto(pick([target, `${pick([site, other])}/redirect?to=${target}`]));
    return [response.status(), page.url(), await response.text()];
  },
  async reload({ page }) {
    await page.reload();
    return page.evaluate('[location.href, history.length]');
  },
  async type({ page, n }) {
    await page.focus('#text');
    await page.keyboard.type(`é${n}`);
    await page.click('button');
    return page.title();
  },
  async frame({ page, pick, n }) {
    const url = `${pick([site, other])}/?frame${n}`;
    const [frame] = await Promise.all([event(page, 'framenavigated', each => each.url() === url),
      page.evaluate(src => new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), { src, onload }))).then(() => 0), url)]);
    return frame.evaluate('[location.href, document.referrer, ++localStorage.n || (localStorage.n = 1)]');
  },
  async removeFrame({ page }) {
    if (page.frames().length > 1) await Promise.all([event(page, 'framedetached'), page.evaluate('document.querySelector("iframe").remove()')]);
    return page.frames().length;
  },
  async popup(run) {
    const { page, pick, n } = run;
    const [popup] = await Promise.all([event(page, 'popup'), page.evaluate(url => void open(url), `${pick([site, other])}/?popup${n}`)]);
    await loaded(popup);
    const seen = await popup.evaluate('[location.href, !!opener, history.length, sessionStorage.n]');
    if (pick([true, false])) await Promise.all([event(popup, 'close'), popup.evaluate('setTimeout(close), 0').catch(() => {})]);
    else await popup.close();
    return seen;
  },
  async newPage(run) {
    const last = run.page;
    if (run.pick([true, false])) await last.close();
    await run.open();
    return [last.isClosed(), await run.page.evaluate('[history.length, name, sessionStorage.length, localStorage.length]')];
  },
  async dialog({ page, pick, n }) {
    const accept = pick([true, false]);
    page.once('dialog', dialog => accept ? dialog.accept('typed') : dialog.dismiss());
    return page.evaluate(`${pick(['alert', 'confirm', 'prompt'])}('asked ${n}')`);
  },
  async worker({ page, n }) {
    const [worker, answer] = await Promise.all([event(page, isPlaywright ? 'worker' : 'workercreated'), page.evaluate(sent => new Promise(resolve => {
      window.worker = Object.assign(new Worker('/worker.js'), { onmessage: e => resolve(e.data) });
      window.worker.postMessage(sent);
    }), n)]);
    const seen = [answer, await worker.evaluate('location.href')];
    await Promise.all([isPlaywright ? event(worker, 'close') : event(page, 'workerdestroyed'), page.evaluate('worker.terminate()')]);
    return seen;
  },
  sharedWorker: ({ page, n }) => page.evaluate(name => new Promise(resolve => new SharedWorker('/shared.js', name).port.onmessage = e => resolve(e.data)), `w${n}`),
  serviceWorker: ({ page, n }) => page.evaluate(async sent => {
    const registration = await navigator.serviceWorker.register('/sw.js', { scope: `/scope${sent}/` });
    registration.installing.postMessage(sent);
    return new Promise(resolve => navigator.serviceWorker.onmessage = e => resolve(e.data));
  }, n),
  async fetch({ page, pick, n }) {
    const url = `${pick(['/cookie', '/missing', '/cut', 'http://localhost:8101/', `/redirect?to=/cookie`])}?${n}`;
    const over = request => request.url().endsWith(`?${n}`) && !request.url().includes('/redirect');
    return (await Promise.all([page.evaluate(to => fetch(to).then(response => response.text()).catch(String), url),
      Promise.race([event(page, 'requestfinished', over), event(page, 'requestfailed', over)])]))[0];
  },
  async mock({ page, n }) {
    const answer = { status: 201, body: `mocked ${n}` };
    const handler = request => request.url().includes('/mock') ? request.respond(answer) : request.continue();
    if (isPlaywright) await page.route('**/mock', route => route.fulfill(answer));
    else await page.on('request', handler).setRequestInterception(true);
    const [seen] = await Promise.all([page.evaluate('fetch("/mock").then(response => response.text())'), event(page, 'requestfinished', each => each.url().endsWith('/mock'))]);
    if (isPlaywright) await page.unroute('**/mock'); // with { times: 1 }, that would race with the next route
    else await page.off('request', handler).setRequestInterception(false);
    return seen;
  },
  webSocket: ({ page }) => page.evaluate(() => new Promise(resolve => new WebSocket('/ws').onmessage = e => resolve(e.data))),
  storage: ({ page, n }) => page.evaluate(async value => {
    const seen = [localStorage.n, sessionStorage.n, document.cookie, name, await caches.keys()];
    localStorage.n = sessionStorage.n = value;
    await caches.open(`c${value}`);
    return seen;
  }, n),
  async log({ page, n }) {
    await Promise.all([event(page, 'pageerror'), event(page, 'console', message => message.type() === 'log'),
      page.evaluate(text => void setTimeout(() => { console.log(text, 1); throw new Error(text); }), `said ${n}`)]);
  },
  async upload({ page, n }) {
    const path = `${disk}/up ${n}.txt`;
    fs.writeFileSync(path, `uploaded ${n}`);
    fs.utimesSync(path, n, n);
    await (isPlaywright ? page.setInputFiles('#file', path) : (await page.$('#file')).uploadFile(path));
    return page.evaluate('(async ([f]) => [f.name, f.type, f.lastModified, await f.text()])(file.files)');
  },
  async download({ page }) {
    if (!isPlaywright) return;
    const [download] = await Promise.all([event(page, 'download'), page.evaluate('Object.assign(document.createElement("a"), { href: "/file", download: "" }).click()')]);
    return [download.suggestedFilename(), fs.readFileSync(await download.path(), 'utf8')];
  },
  async fileURL({ page, n }) {
    fs.writeFileSync(`${disk}/${n}.html`, `<script src=${n}.js></script>`);
    fs.writeFileSync(`${disk}/${n}.js`, `document.title = 'file ${n}'`);
    await page.goto(`file://${disk}/${n}.html`);
    const title = await page.title();
    await page.goto(`${site}/?after${n}`);
    return title;
  },
  async resize({ page, pick }) {
    const size = { width: pick([320, 900]), height: pick([240, 700]) };
    await (isPlaywright ? page.setViewportSize(size) : page.setViewport(size));
    return page.evaluate('[innerWidth, innerHeight]');
  },
};

// Chrome tells a page of these requests only if it wins a race.
const unsure = /favicon|worker|shared\.js|sw\.js|\/file$/;

function listen(page, note) {
  const request = (name, more) => page.on(name, each => unsure.test(each.url()) || note(name, each.url(), more(each)));
  request('request', each => each.resourceType());
  request('response', each => each.status());
  request('requestfailed', each => each.failure().errorText);
  page.on('console', message => message.type() === 'log' && note('console', message.text()));
  page.on('pageerror', error => note('pageerror', error.message.split('\n')[0]));
  page.on('dialog', dialog => note('dialog', dialog.type(), dialog.message()));
  page.on('framenavigated', frame => note('navigated', frame.url()));
  for (const name of ['frameattached', 'popup', 'worker', 'workercreated', 'download', 'crash', 'error', 'load', 'close']) page.on(name, () => note(name));
}

async function sequence(browser, seed) {
  const events = [];
  const context = await (isPlaywright ? browser.newContext() : browser.createBrowserContext());
  const run = { pick: kit.generator(seed), n: seed * 100 };
  run.open = async () => {
    run.page = await context.newPage();
    listen(run.page, (...parts) => events.push(parts.join(' ')));
    await run.page.goto(`${site}/?${run.n}`);
  };
  await run.open();
  const results = [];
  for (let steps = run.pick([2, 4, 6, 9]); steps > 0; steps--) {
    run.n++;
    const name = run.pick(Object.keys(actions));
    process.stderr.write(`${seed} ${name}\n`); // for one that never ends
    results.push([name, await actions[name](run)]);
  }
  await context.close();
  return [results, events.sort()];
}

kit.main(async () => {
  await kit.serve(routes);
  const browser = await kit[client]();
  for (let seed = Number(from); seed < to; seed++) kit.report(`${client} ${seed}`, await sequence(browser, seed));
  await browser.close();
});
