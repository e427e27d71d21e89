// Usage: bursts.js CERTIFICATE KEY CLIENT FROM TO. For each seed, a first test does random things in bursts and closes at a
// random moment, and a second one reports what it sees. A local browser runs the second alone.
const kit = require('./kit');

const [certificate, key, client, from, to] = process.argv.slice(2);
const isPlaywright = client === 'playwright';
const sites = [[kit.site, kit.other], [kit.secureSite, kit.otherSecure]];
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

// Each runs many times, in a document or in a worker. One that a place lacks does nothing there.
const deeds = {
  beacon: (i, url) => navigator.sendBeacon(url, i),
  keepalive: (i, url) => fetch(url, { keepalive: true, method: 'POST', credentials: 'include' }),
  sameURL: (i, url) => fetch(url.replace(/&.*/, ''), { keepalive: true }),
  redirected: (i, url) => fetch(url.replace('/slow', '/redirect'), { keepalive: true, credentials: 'include', mode: 'no-cors' }),
  preflighted: (i, url) => fetch(url, { keepalive: true, method: 'PUT' }),
  poll: (i, url) => i < 8 && (function again() { fetch(url, { keepalive: true }).finally(again).catch(() => {}); })(),
  later: (i, url) => self.fetchLater(url, { activateAfter: i % 2 * 60000 }),
  ping: (i, url) => document.body.appendChild(Object.assign(document.createElement('a'), { href: '#', ping: url })).click(),
  prefetch: (i, url) => document.head.append(Object.assign(document.createElement('link'), { rel: 'prefetch', href: url })),
  image: (i, url) => { new Image().src = url; },
  events: (i, url) => new EventSource(url),
  cached: () => fetch('/cached.js'),
  failedSocket: () => new WebSocket('/down'),
  abandonedSocket: () => new WebSocket('/ws').close(),
  socket: () => new WebSocket('/ws'),
  cookie: i => { document.cookie = `c${i}=1`; },
  cookieStore: i => self.cookieStore.set(`s${i}`, '1'),
  webStorage: i => { localStorage[i] = sessionStorage[i] = self.name = 'x'.repeat(1000); },
  database: i => { indexedDB.open(`d${i % 30}`).onupgradeneeded = event => event.target.result.createObjectStore('s').put(i, i); },
  cache: i => caches.open(`c${i % 30}`).then(cache => cache.put(`/${i}`, new Response('x'))),
  file: i => navigator.storage.getDirectory().then(root => root.getFileHandle(`f${i}`, { create: true })),
  bucket: i => navigator.storageBuckets.open(`b${i % 10}`),
  lock: i => navigator.locks.request(`l${i}`, () => new Promise(() => {})),
  register: i => navigator.serviceWorker.register('/worker.js', { scope: `/scope${i % 4}/` }),
  history: i => i < 90 && history.pushState(i, '', `?${i}`),
  log: i => console.error(i),
  opener: i => { opener.name = opener.sessionStorage[i] = 'from a popup'; },
};

function perform(deed, times, when, url) {
  const once = async i => deed(i, `${url}&${i}`);
  const burst = () => { for (let i = 0; i < times; i++) once(i).catch(() => {}); };
  let n = 0;
  if (when === 'now') burst();
  else if (when === 'soon') setTimeout(burst, 15);
  else if (when === 'steadily') setInterval(() => n < 300 && once(n++).catch(() => {}), 1);
  else addEventListener(when, burst);
}

// Each runs a script somewhere, and returns when that has begun.
const places = {
  page: (page, script) => page.evaluate(script),
  frame: (page, script, url) => page.evaluate((src => new Promise(resolve => {
    document.body.append(Object.assign(document.createElement('iframe'), { src, onload: () => resolve() }));
  })), `${url}/run#${encodeURIComponent(script)}`),
  popup: (page, script, url) => page.evaluate(src => new Promise(resolve => {
    onmessage = () => resolve();
    open(src);
  }), `${url}/run#${encodeURIComponent(script)}`),
  async tab(page, script, url, context) {
    await (await context.newPage()).goto(`${url}/run#${encodeURIComponent(script)}`);
  },
  worker: (page, script) => page.evaluate(source => new Promise(resolve => {
    Object.assign(new Worker('/worker.js'), { onmessage: () => resolve() }).postMessage(source);
  }), script),
  serviceWorker: (page, script) => page.evaluate(async source => {
    await navigator.serviceWorker.register('/worker.js');
    (await navigator.serviceWorker.ready).active.postMessage(source);
  }, script),
};

let current = { seed: -1, stale: 0, scripts: 0 };
const cors = request => ({
  'access-control-allow-origin': request.headers.origin ?? '*', 'access-control-allow-methods': 'PUT', 'access-control-allow-credentials': 'true',
});
const late = answer => (request, response) => {
  current.stale += Number(parseInt(request.url.split('?')[1]) <= current.seed);
  setTimeout(() => answer(request, response), 60);
};
const routes = {
  '/run': '<body><script>eval(decodeURIComponent(location.hash.slice(1))); opener?.postMessage(0, "*")</script>',
  '/worker.js': 'onmessage = event => { eval(event.data); self.postMessage?.(0); }; onfetch = () => {}',
  '/slow': late((request, response) => response.writeHead(200, { ...cors(request), 'set-cookie': 'late=1; Secure; SameSite=None' }).end()),
  '/redirect': late((request, response) => response.writeHead(307, { location: request.url.replace('/redirect', '/slow') }).end()),
  '/cached.js': (_, response) => response.writeHead(200, { 'cache-control': 'max-age=999' }).end(`self.loads = ${++current.scripts}`),
  // What a browser has sent before a close may be read just after it. This comes later.
  '/second': (request, response) => {
    current = { seed: Number(request.url.split('?')[1]), stale: 0, scripts: 0 };
    response.end('<body><script src=/cached.js></script>');
  },
};

const newContext = browser => isPlaywright ? browser.newContext() : browser.createBrowserContext();

async function first(browser, seed, pick, [site, other]) {
  const context = await newContext(browser);
  const page = await context.newPage();
  await page.goto(site);
  for (let bursts = pick([1, 2, 4]); bursts > 0; bursts--) {
    const [deed, place] = [pick(Object.keys(deeds)), pick(['page', 'page', ...Object.keys(places)])];
    const plan = [pick([2, 20, 200]), pick(['now', 'now', 'soon', 'steadily', 'pagehide']), `${pick([site, other])}/slow?${seed}`];
    process.stderr.write(`${seed}: ${deed} in ${place} ${plan}\n`);
    const script = `void (${perform})(${deeds[deed]}, ...${JSON.stringify(plan)})`;
    // An earlier burst may have taken all connections.
    await Promise.race([places[place](page, script, pick([site, other]), context).catch(() => {}), sleep(1000)]);
  }
  await sleep(pick([0, 0, 10, 20, 100]));
  if (pick([true, false, false, false, false])) await page.close();
  await context.close();
}

async function stored() {
  const root = await navigator.storage.getDirectory();
  return [
    document.cookie, localStorage.length, sessionStorage.length, name, history.length, await indexedDB.databases(), await caches.keys(),
    await Array.fromAsync(root.keys()), await navigator.storageBuckets.keys(), await navigator.locks.query(),
    (await navigator.serviceWorker.getRegistrations()).length, navigator.serviceWorker.controller,
  ];
}

// After many failures, Chrome holds a socket back for a second or more.
const socketIsHeldBack = () => new Promise(resolve => {
  const began = performance.now();
  new WebSocket('/ws').onopen = () => resolve(performance.now() - began > 990);
});

async function second(browser, seed, [site, other]) {
  const context = await newContext(browser);
  const page = await context.newPage();
  const logged = [];
  page.on('console', message => logged.push(message.text()));
  await page.goto(`${site}/second?${seed}`);
  const seen = [await page.evaluate('loads'), await page.evaluate(socketIsHeldBack)];
  await places.frame(page, '', other);
  await sleep(150); // for whatever may still come
  for (const frame of page.frames()) seen.push(await frame.evaluate(stored));
  await page.goto(other);
  seen.push(await page.evaluate(stored), await context.cookies(), logged, current.stale);
  seen.push(isPlaywright ? [context.pages().length, context.serviceWorkers().length] : context.targets().map(target => target.type()));
  await context.close();
  return seen;
}

kit.main(async () => {
  await kit.serve(routes, { cert: certificate, key });
  const browser = await kit[client]({ flags: ['--ignore-certificate-errors'] });
  for (let seed = Number(from); seed < to; seed++) {
    const pick = kit.generator(seed);
    const origins = pick(sites);
    if (!kit.isLocal) await first(browser, seed, pick, origins);
    kit.report(`${client} ${seed}`, await second(browser, seed, origins));
  }
  await browser.close();
});
