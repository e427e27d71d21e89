// Serves a site on a worker's own network, visits it through a lease, and prints what it saw.
const { execSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const { chromium } = require('playwright-core');

const [part, name, pairPath] = process.argv.slice(2);
const pair = { key: fs.readFileSync(pairPath), cert: fs.readFileSync(pairPath) };
const report = {};

function site(request, response) {
  response.setHeader('content-type', request.url === '/sw.js' ? 'text/javascript' : 'text/html');
  switch (request.url) {
    case '/sw.js': return response.end('onmessage = async e => e.source.postMessage(await (await fetch("/from-worker")).text())');
    case '/echo': return request.pipe(response);
    case '/away': return response.writeHead(302, { location: 'http://localhost:3999/' }).end();
    case '/headers': return response.end(Object.keys(request.headers).filter(h => /proxy|connection/.test(h)).join());
    case '/who': return response.end(request.socket.getPeerCertificate().subject?.O);
    default: return response.end(`${name} ${request.method} ${request.url}`);
  }
}

function greet(request, socket) {
  const accept = createHash('sha1').update(`${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
  socket.write(`HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept.digest('base64')}\r\n\r\n`);
  socket.on('error', () => {}).write(Buffer.from([0x81, name.length, ...Buffer.from(name)]));
}

const listen = (server, port, host) => once(server.on('upgrade', greet).listen(port, host), 'listening');

// The proxy answers plain requests itself, and sends tunnels to the site.
const tunnels = new Set();
function startProxy(port, host) {
  const user = request => atob(request.headers['proxy-authorization']?.slice(6) ?? '');
  return listen(http.createServer((request, response) => {
    if (user(request) === 'ann:pw') response.end(`proxied ${request.url} as ${user(request)}`);
    else response.writeHead(407, { 'proxy-authenticate': 'Basic realm=x' }).end('who?');
  }).on('connect', (request, socket) => {
    socket.on('error', () => {});
    if (user(request) !== 'ann:pw') return socket.end('HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic realm=x\r\n\r\n');
    tunnels.add(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(net.connect(request.url.endsWith(':443') ? 3443 : 3000, '127.0.0.1').on('error', () => {})).pipe(socket);
  }), port, host);
}

const load = (page, url) => page.goto(url).then(response => response.ok() ? response.text() : `${response.status()}`);
// Chrome's error page would interrupt the next navigation, so a failure gets a page of its own.
const fail = async (page, url) => load(await page.context().newPage(), url).catch(error => error.message.match(/net::\w+/)?.[0] ?? error.message);
const hear = (page, url) => page.evaluate(url => new Promise(resolve =>
  Object.assign(new WebSocket(url), { onmessage: event => resolve(event.data), onerror: () => resolve('failed') })), url);
const echo = page => page.evaluate(async () => `${(await (await fetch('/echo', { method: 'POST', body: 'x'.repeat(3e6) })).text()).length}`);

async function localhost(browser) {
  report['default context'] = await load(await browser.contexts()[0].newPage(), 'http://localhost:3000/');
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  for (const [what, url] of Object.entries({
    'subdomain': 'http://app.localhost:3000/', 'IPv4': 'http://127.0.0.1:3000/', 'IPv6 alone': 'http://localhost:3006/',
    'a name for loopback': 'http://home.test:3000/', 'exposed': 'http://db:3000/', 'HTTPS': 'https://localhost:3443/',
    'new context': 'http://localhost:3000/',
  })) report[what] = await load(page, url);
  report['WebSocket'] = await hear(page, 'ws://localhost:3000/');
  report['secure WebSocket'] = await hear(page, 'wss://localhost:3443/');
  report['secure context'] = await page.evaluate('`${isSecureContext}`');
  report['echo'] = await echo(page);
  report['service worker'] = await page.evaluate(`new Promise(async resolve => {
    navigator.serviceWorker.onmessage = event => resolve(event.data);
    await navigator.serviceWorker.register('/sw.js');
    (await navigator.serviceWorker.ready).active.postMessage('go');
  })`);
  const [other] = browser.contexts()[0].pages();
  for (const [what, url] of Object.entries({
    'refused': 'http://localhost:3999/', 'refused after a redirect': 'http://localhost:3000/away',
    'unknown name': 'http://nowhere.test/', 'not exposed': 'http://10.7.0.2:3000/', 'its own address': 'http://10.7.0.1:3000/',
    'in the hosts file': 'http://listed.test:3000/',
  })) report[what] = await fail(other, url);
}

async function proxies(browser) {
  await Promise.all([startProxy(3128, '127.0.0.1'), startProxy(3128, '10.7.0.1')]);
  const open = async options => (await browser.newContext({ ignoreHTTPSErrors: true, ...options })).newPage();
  const proxy = { server: 'http://localhost:3128', username: 'ann', password: 'pw' };
  let page = await open({ proxy });
  report['CONNECT'] = await load(page, 'https://shop.test/');
  report['loopback'] = await load(page, 'http://localhost:3000/');
  report['HTTP'] = await load(page, 'http://shop.test/a?b');
  report['WebSocket'] = await hear(page, 'ws://shop.test/');

  page = await open({ proxy: { ...proxy, bypass: 'localhost, db' } });
  await load(page, 'http://shop.test/'); // now the browser has the credentials
  report['bypassed HTTPS'] = await load(page, 'https://localhost:3443/');
  report['bypassed'] = await load(page, 'http://db:3000/');
  report['bypassed again'] = await load(page, 'http://db:3000/again');
  report['bypassed headers'] = await load(page, 'http://localhost:3000/headers');
  report['bypassed echo'] = await echo(page);
  report['bypassed WebSocket'] = await hear(page, 'ws://localhost:3000/');
  report['bypassed and refused'] = await fail(page, 'http://localhost:3999/');
  report['bypassed link-local'] = await fail(page, 'http://169.254.9.1/');
  report['tunnels'] = [...tunnels].sort().join(' ');

  for (const [what, change] of Object.entries({
    'wrong password': { password: 'no' }, 'beyond loopback': { server: 'proxy.test:3128' },
    'down': { server: 'localhost:3999' }, 'untrusted': { server: 'https://localhost:3443' },
  })) report[what] = await fail(await open({ proxy: { ...proxy, ...change } }), 'http://shop.test/');

  page = await open({ clientCertificates: [{ origin: 'https://localhost:3444', ...pair }] });
  report['client certificate'] = await load(page, 'https://localhost:3444/who');
}

(async () => {
  execSync('PATH=$PATH:/usr/sbin:/sbin ip address add 10.7.0.1 dev lo');
  await Promise.all([
    listen(http.createServer(site), 3000, '127.0.0.1'), listen(http.createServer(site), 3000, '10.7.0.1'),
    listen(http.createServer(site), 3006, '::1'), listen(https.createServer(pair, site), 3443, '127.0.0.1'),
    listen(https.createServer({ ...pair, requestCert: true, rejectUnauthorized: false }, site), 3444, '127.0.0.1'),
  ]);
  const browser = await chromium.connectOverCDP(process.env.BROKER_CDP_URL);
  await { localhost, proxies }[part](browser);
  console.log(JSON.stringify(report));
  await browser.close();
  process.exit();
})();
