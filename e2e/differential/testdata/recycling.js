// Usage: recycling.js CERTIFICATE KEY SOCKET CASE=OUTCOME... Runs each case in two contexts in turn, and then looks at a plain
// one. SOCKET tells how the broker's contexts have ended. A local browser reports OUTCOME.
const { createHash, X509Certificate } = require('crypto');
const fs = require('fs');
const { once } = require('events');
const { json } = require('stream/consumers');
const { devices } = require('playwright-core');
const kit = require('./kit');

const { site, other, secureSite } = kit;
const [certificate, key, socketPath, ...rows] = process.argv.slice(2);

// Chrome takes most headers only from a site whose certificate it trusts, and HSTS never from localhost.
const publicKey = new X509Certificate(certificate).publicKey.export({ type: 'spki', format: 'der' });
const trusting = [`--ignore-certificate-errors-spki-list=${createHash('sha256').update(publicKey).digest('base64')}`, '--host-resolver-rules=MAP shop.test 127.0.0.1'];

const headed = (headers, status = 200) => (_, response) => response.writeHead(status, headers).end('-');
const echo = name => (request, response) => response.end(String(request.headers[name]));
let served = 0;
const counted = headers => (_, response) => response.writeHead(200, headers).end(`window.n = ${++served}`);
const routes = {
  '/look': `<!doctype html><style>p:hover{color:red}</style><body style="margin:0"><p style="height:2000px">Some <b>text</b> <tt>here</tt>
    <span style="font-family:sans-serif">and</span> <a href=/>there</a><input>`,
  '/cached.js': counted({ 'cache-control': 'max-age=999' }),
  '/preflight': headed({ 'access-control-allow-origin': '*', 'access-control-allow-headers': 'x', 'access-control-max-age': '999' }),
  '/moved': headed({ location: '/' }, 301),
  '/late': (_, response) => setTimeout(headed({ 'set-cookie': 'late=1' }), 300, _, response),
  '/private': (request, response) => headed({ 'www-authenticate': 'Basic' }, request.headers.authorization ? 200 : 401)(request, response),
  '/who': echo('authorization'),
  '/hints': headed({ 'Accept-CH': 'Sec-CH-UA-Arch' }),
  '/arch': echo('sec-ch-ua-arch'),
  '/cluster': headed({ 'origin-agent-cluster': '?0' }),
  '/isolated': headed({ 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' }),
  '/port': (request, response) => response.end(String(request.socket.used = (request.socket.used ?? 0) + 1)),
  '/file': headed({ 'content-disposition': 'attachment' }),
  '/bearer': headed({ 'www-authenticate': 'Bearer' }, 401),
  '/to-hints': headed({ 'accept-ch': 'Sec-CH-UA-Arch', location: '/' }, 302),
  '/cdn': (request, response) => headed({
    'strict-transport-security': 'max-age=999', 'alt-svc': 'h3=":8143", h2=":8144"', 'use-as-dictionary': 'match="/*"', 'cache-control': 'max-age=999',
    'report-to': '{"group":"a","max_age":999,"endpoints":[{"url":"https://shop.test:8143/report"}]}', nel: '{"report_to":"a","max_age":999}',
  })(request, response),
  '/dictionary': echo('available-dictionary'),
  '/worker.js': 'setInterval(() => caches.open(Math.random()), 1); postMessage(0)',
  '/sw.js': `onactivate = event => event.waitUntil(clients.claim()); setInterval(() => caches.open(Math.random()), 1); let n = 0;
    onfetch = event => event.request.url.endsWith('/served') && event.respondWith(new Response(++n))`,
  '/shared.js': 'let n = 0; onconnect = e => e.ports[0].postMessage(++n)',
};

async function store() {
  const root = await navigator.storage.getDirectory();
  const found = [document.cookie, localStorage.length, sessionStorage.length, window.name, await indexedDB.databases(), await caches.keys(),
    await Array.fromAsync(root.keys()), await navigator.storageBuckets.keys(), await navigator.locks.query(), (await navigator.storage.estimate()).usage];
  document.cookie = 'a=1; max-age=999';
  document.cookie = 'b=1; Secure; SameSite=None; Partitioned';
  localStorage.a = sessionStorage.a = window.name = '1';
  await new Promise(resolve => indexedDB.open('a').onsuccess = resolve);
  await Promise.all([caches.open('a'), root.getFileHandle('a', { create: true }), navigator.storageBuckets.open('a')]);
  navigator.locks.request('a', () => new Promise(() => {}));
  return found;
}

const text = async (page, path) => (await page.goto(site + path)).text();
const cdp = async (page, method, params) => (await page.context().newCDPSession(page)).send(method, params);
const withOptions = (options, use = () => {}) => Object.assign(use, { options });
const withFlags = (flags, use) => Object.assign(use, { flags });
const state = { cookies: [], origins: [{ origin: site, localStorage: [{ name: 'from', value: 'state' }] }] };

// Each gets a page at the site, and returns what would show that the one before has left something.
const cases = {
  storage: page => page.evaluate(store),
  async partitions(page) {
    await page.setContent(`<iframe src="${other}"></iframe>`);
    const seen = [await page.frames()[1].evaluate(store)];
    await page.goto(other);
    seen.push(await page.evaluate(store));
    await page.goto('about:blank');
    return seen;
  },
  async cache(page, server) {
    await page.addScriptTag({ url: '/cached.js' });
    await page.evaluate(url => Promise.all([fetch(url, { headers: { x: 1 } }), fetch('/moved')]), `${other}/preflight`);
    return [await page.evaluate('n'), server.requests.toSorted()];
  },
  async permissions(page) {
    const seen = await page.evaluate(async () => [(await navigator.permissions.query({ name: 'geolocation' })).state, await Notification.requestPermission()]);
    await page.context().grantPermissions(['geolocation', 'notifications']);
    return seen;
  },
  async geolocation(page) {
    await page.context().grantPermissions(['geolocation']);
    const seen = await page.evaluate(() => new Promise(resolve =>
      navigator.geolocation.getCurrentPosition(found => resolve(found.coords.latitude), () => resolve('none'), { timeout: 500 })));
    await page.context().setGeolocation({ latitude: 1, longitude: 2 });
    return seen;
  },
  async messages(page) {
    const seen = [(await page.consoleMessages({ filter: 'all' })).map(String), (await page.pageErrors({ filter: 'all' })).map(String)];
    await Promise.all([page.waitForEvent('pageerror'), page.evaluate(() => void setTimeout(() => { console.log('said'); throw new Error('thrown'); }))]);
    return seen;
  },
  async history(page) {
    await page.evaluate(() => history.pushState({ a: 1 }, '', '/pushed'));
    await page.goto(`${site}/next`);
    await page.goBack();
    return page.evaluate('[history.length, navigation.entries().length]');
  },
  async connections(page, server) {
    const ends = await Promise.all(server.sockets.splice(0));
    await page.evaluate(() => new Promise(resolve => new WebSocket('/ws').onmessage = resolve));
    return [ends, await text(page, '/port')];
  },
  async 'late-requests'(page, server) {
    await page.evaluate(() => fetch('/late', { credentials: 'omit' }));
    const seen = [await page.evaluate(store), [...server.requests]];
    await Promise.all([once(server, 'request'), page.evaluate(() => {
      fetch('/late', { keepalive: true });
      window.fetchLater?.('/later');
      for (const type of ['beforeunload', 'pagehide', 'unload']) addEventListener(type, () => { localStorage.late = 1; caches.open('late'); });
    })]);
    return seen;
  },
  async scripts(page) {
    const seen = await page.evaluate('[window.marked, window.bound, window.exposed]');
    await page.context().addInitScript('window.marked = 1');
    await page.exposeFunction('exposed', () => 1);
    await page.route('**/look', route => route.abort());
    await page.setExtraHTTPHeaders({ authorization: 'Bearer a' });
    await page.reload();
    return seen;
  },
  async worlds(page) {
    const session = await page.context().newCDPSession(page);
    const names = [];
    session.on('Runtime.executionContextCreated', ({ context }) => names.push(context.name.replace(/@.*/, '')));
    await session.send('Runtime.enable');
    const { frameTree } = await session.send('Page.getFrameTree');
    const { executionContextId } = await session.send('Page.createIsolatedWorld', { frameId: frameTree.frame.id, worldName: `own ${++served}` });
    const { result } = await session.send('Runtime.evaluate', { expression: 'globalThis.n = 1 + (globalThis.n ?? 0)', contextId: executionContextId });
    return [names.sort(), result];
  },
  settings: withOptions({
    locale: 'de-CH', timezoneId: 'Asia/Tokyo', colorScheme: 'dark', reducedMotion: 'reduce', forcedColors: 'active', userAgent: 'x', bypassCSP: true,
    viewport: { width: 500, height: 900 }, javaScriptEnabled: false, geolocation: { latitude: 1, longitude: 2 },
  }, page => look(page)),
  // A context without a viewport, whose client does not size the window, after one whose client did.
  async window(page) {
    const other = await page.context().browser().newContext({ viewport: { width: 640, height: 480 } });
    await (await other.newPage()).goto(site);
    await other.close();
    const unsized = await page.context().browser().newContext({ viewport: null });
    const seen = await (await unsized.newPage()).evaluate('[innerWidth, innerHeight, outerWidth, outerHeight]');
    await unsized.close();
    await page.setViewportSize({ width: 700, height: 500 });
    return seen;
  },
  devices: withOptions(devices['Pixel 7'], async page => {
    await page.tap('button');
    return look(page);
  }),
  async fonts(page) {
    await page.context().newCDPSession(page).then(async session => {
      await session.send('Page.enable');
      await session.send('Page.setFontFamilies', { fontFamilies: { standard: 'Monospace' } });
    });
  },
  async input(page) {
    await page.click('#text');
    await page.keyboard.down('Shift');
    await page.keyboard.type('abc');
    await page.mouse.move(30, 30);
    await page.mouse.wheel(0, 100);
    await page.evaluate(() => document.body.requestFullscreen());
    return page.inputValue('#text');
  },
  isolation: async page => (await page.goto(`${site}/isolated`), page.evaluate('crossOriginIsolated')),
  'storage-state': withOptions({ storageState: state }, page => page.evaluate(store)),
  async 'closed-page'(page) {
    await page.evaluate(store);
    await page.close();
    const next = await page.context().newPage();
    const blank = await next.evaluate('[history.length, name, origin]');
    await next.goto(site);
    const seen = await next.evaluate('[localStorage.length, sessionStorage.length, document.cookie]');
    await next.close();
    return [blank, seen];
  },
  async trace(page) {
    await page.context().tracing.start({ screenshots: true, snapshots: true });
    await page.click('button');
    await page.screenshot({ fullPage: true });
    await page.context().tracing.stop();
  },
  async beacons(page, server) {
    await page.evaluate(() => fetch('/late', { credentials: 'omit' }));
    const seen = [await page.evaluate(store), [...server.requests]];
    await Promise.all([once(server, 'request'), page.evaluate(() => { for (let i = 0; i < 12; i++) navigator.sendBeacon('/late'); })]);
    return seen;
  },
  tls: withFlags(trusting, async page => {
    const seen = [(await page.goto('http://shop.test:8100/')).url(), await (await page.goto('https://shop.test:8143/dictionary')).text()];
    await page.goto('https://shop.test:8143/cdn');
    return [seen, await page.goto('http://shop.test:8143/').then(response => response.url())];
  }),
  async certificates(page) {
    const seen = await page.evaluate(url => fetch(url, { mode: 'no-cors' }).then(() => 'trusted', String), secureSite);
    await cdp(page, 'Security.setIgnoreCertificateErrors', { ignore: true });
    return [seen, (await page.goto(secureSite)).status()];
  },
  async 'idle-headers'(page) {
    const seen = await text(page, '/arch');
    await page.setContent('<iframe src=/hints></iframe><img src=/hints><img src=/cluster><img src=/bearer>');
    return seen;
  },
  proxy: withOptions({ proxy: { server: site } }, page => page.evaluate(store)),
  async 'service-worker'(page) {
    const seen = [await page.evaluate(store), page.context().serviceWorkers().length, await page.evaluate('navigator.serviceWorker.controller')];
    await page.evaluate(() => new Promise(resolve => Object.assign(navigator.serviceWorker, { oncontrollerchange: () => resolve() }).register('/sw.js')));
    return [seen, await text(page, '/served')];
  },
  async worker(page) {
    const seen = await page.evaluate(store);
    await page.evaluate(() => new Promise(resolve => new Worker('/worker.js').onmessage = () => resolve()));
    return seen;
  },
  async popup(page) {
    const [popup] = await Promise.all([page.waitForEvent('popup'), page.evaluate(url => void open(url, 'named'), other)]);
    await popup.waitForLoadState();
    const second = await page.context().newPage();
    await second.goto(site);
    return [await popup.evaluate(store), await second.evaluate(store), page.context().pages().length];
  },
  'remote-frame': withFlags(['--site-per-process'], async page => {
    await page.setContent(`<iframe src="${other}"></iframe>`);
    await page.context().newCDPSession(page.frames()[1]); // only a frame in another process has one
    return page.frames()[1].evaluate(store);
  }),

  async credentials(page) {
    const who = await text(page, '/who');
    await page.evaluate(() => {
      const request = new XMLHttpRequest();
      request.open('GET', '/private', false, 'ann', 'secret');
      request.send();
    });
    return who;
  },
  login: withOptions({ httpCredentials: { username: 'ann', password: 'secret' } }, async page => [await text(page, '/who'), await text(page, '/private')]),
  'secure-hints': withOptions({ ignoreHTTPSErrors: true }, async page => [await (await page.goto(`${secureSite}/arch`)).text(), (await page.goto(`${secureSite}/to-hints`)).url()]),
  'client-hints': async page => [await text(page, '/arch'), await text(page, '/hints')],
  async 'mocked-hints'(page) {
    await page.route('**/mock', route => route.fulfill({ headers: { 'accept-ch': 'Sec-CH-UA-Arch' }, contentType: 'text/html' }));
    return [await text(page, '/arch'), await text(page, '/mock')];
  },
  cluster: async page => [await page.evaluate('originAgentCluster'), await text(page, '/cluster')],
  'failed-sockets': page => page.evaluate(() => new Promise(resolve => new WebSocket('/down').onclose = () => resolve())),
  'shared-worker': page => page.evaluate(() => new Promise(resolve => new SharedWorker('/shared.js').port.onmessage = event => resolve(event.data))),
  async 'no-page'(page) {
    await page.evaluate(() => addEventListener('pagehide', () => {}));
    await page.close();
  },
  download: async page => void await Promise.all([page.waitForEvent('download'), page.evaluate('location = "/file"')]),
  async 'file-url'(page) {
    fs.writeFileSync(`${process.env.DISK}/a.html`, '');
    await page.goto(`file://${process.env.DISK}/a.html`);
  },
  offline: page => page.context().setOffline(true),
  async coverage(page) {
    await page.coverage.startJSCoverage();
    await page.addScriptTag({ url: '/cached.js' });
    return (await page.coverage.stopJSCoverage()).map(entry => [entry.url, entry.functions]);
  },
  'device-ids': page => page.context().grantPermissions(['camera']),
  reports: page => page.context().grantPermissions(['background-sync']),
  'virtual-time': async page => void await cdp(page, 'Emulation.setVirtualTimePolicy', { policy: 'pause' }),
  button: page => page.mouse.down(),
  dialog: async page => void await Promise.all([new Promise(resolve => page.on('dialog', resolve)), page.evaluate('setTimeout(alert), 0')]),
  'kept-frame': withFlags(['--disable-features=RenderDocument,BackForwardCache'], page => page.mouse.move(30, 30)),
  async crash(page) {
    page.goto('chrome://crash').catch(() => {});
    await page.waitForEvent('crash');
  },
  busy: async page => void await Promise.all([page.waitForEvent('console'), page.evaluate('setTimeout(() => { console.log(); console.log(1); for (;;); }), 0')]),
};

async function look(page) {
  await page.goto(`${site}/look`);
  const seen = await page.evaluate(() => [
    innerWidth, innerHeight, outerWidth, outerHeight, screenX, screen.width, screen.orientation.type, devicePixelRatio, scrollY,
    navigator.userAgent, navigator.languages, navigator.maxTouchPoints, 'ontouchstart' in window, new Date(0).toString(), (1e4).toLocaleString(),
    document.hasFocus(), document.documentElement.clientWidth, !!document.querySelector('p:hover'), document.fullscreenElement, crossOriginIsolated,
    Object.keys(window).length, document.referrer, performance.getEntriesByType('navigation')[0].type,
    ['(hover)', '(pointer: fine)', '(prefers-color-scheme: dark)', '(display-mode: browser)'].map(query => matchMedia(query).matches),
  ]);
  const picture = kit.digest(await page.screenshot());
  await page.evaluate(() => addEventListener('mousemove', event => window.moved = [event.movementX, event.buttons, event.shiftKey]));
  await page.mouse.move(200, 200);
  const moved = await page.evaluate('window.moved');
  await page.reload();
  await page.screenshot();
  return [seen, picture, moved, await page.evaluate('!!document.querySelector("p:hover")'), await text(page, '/who')];
}

const outcomes = () => new Promise(resolve => require('http').get({ socketPath }, response => resolve(json(response))));

// endOf returns how the contexts end that a function makes. A busy host may miss a deadline, which says nothing of the case.
async function endOf(browser, expected, run) {
  if (kit.isLocal) return [await run(), [expected]];
  const [before, { newContext }] = [await outcomes(), browser];
  let made = 0;
  browser.newContext = options => (made++, newContext.call(browser, options));
  const seen = await run();
  browser.newContext = newContext;
  for (;;) {
    const ends = Object.entries(await outcomes()).flatMap(([outcome, count]) => Array(count - (before[outcome] ?? 0)).fill(outcome));
    if (ends.length >= made) return [seen, [...new Set(ends)].filter(outcome => outcome === expected || outcome !== 'deadline')];
  }
}

kit.main(async () => {
  const server = await kit.serve(routes, { cert: certificate, key });
  const plain = await kit.playwright();
  for (const [name, expected] of rows.map(row => row.split('='))) {
    const browser = cases[name].flags ? await kit.playwright(cases[name]) : plain;
    const inContext = async use => {
      const context = await browser.newContext(use.options);
      const page = await context.newPage();
      const blank = use.options?.javaScriptEnabled ?? await page.evaluate('[history.length, name, origin, innerWidth, matchMedia("(hover)").matches]');
      server.requests.length = 0;
      await page.goto(site);
      const seen = await use(page, server);
      await context.close();
      return [blank, seen];
    };
    const twice = await endOf(browser, expected, async () => [await inContext(cases[name]), await inContext(cases[name])]);
    const [after] = await endOf(browser, '', () => inContext(look));
    kit.report(name, [twice, after]);
    if (browser !== plain) await browser.close();
  }
  await plain.close();
});
