// What the scripts share: browsers, a site that notes its requests, and the report.
const { createHash } = require('crypto');
const { once } = require('events');
const { chromium } = require(process.env.PLAYWRIGHT_PACKAGE ?? 'playwright-core');
const puppeteer = require('puppeteer-core');

const local = process.env.BROWSER;
exports.isLocal = Boolean(local);
const args = ['--disable-background-networking'];
exports.playwright = ({ flags = [], full, env } = {}) => chromium.launch({
  executablePath: full ? process.env.FULL_BROWSER : local, channel: full && 'chromium', args: [...args, ...flags], env: { ...process.env, ...env },
});
exports.puppeteer = ({ flags = [] } = {}) => puppeteer.launch({
  headless: 'shell', executablePath: local ?? process.env.PUPPETEER_EXECUTABLE_PATH, args: [...args, ...flags, '--no-sandbox'],
});

// Each side has a network of its own, so the ports can be the same.
exports.site = 'http://localhost:8100';
exports.other = 'http://127.0.0.1:8100';
exports.secureSite = 'https://localhost:8143';
exports.otherSecure = 'https://127.0.0.1:8143';

// A route is a handler, or a body whose type follows from its path. With a certificate and a key, they are served over TLS too.
exports.serve = async (routes, tls) => {
  const answer = (request, response) => {
    const path = request.url.split('?')[0];
    server.requests.push(request.url);
    response.setHeader('content-type', path.endsWith('.js') ? 'text/javascript' : 'text/html');
    const route = routes[path] ?? `<!doctype html><title>${path}</title><input id=text><button>go</button>`;
    if (typeof route === 'function') route(request, response);
    else response.end(route);
  };
  const server = require('http').createServer(answer);
  Object.assign(server, { requests: [], sockets: [] });
  const upgrade = (request, socket) => {
    if (request.url === '/down') return socket.destroy();
    const accept = createHash('sha1').update(`${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest('base64');
    socket.write(`HTTP/1.1 101 OK\r\nupgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-accept: ${accept}\r\n\r\n\x81\x02hi`, 'latin1');
    server.sockets.push(new Promise(resolve => socket.on('data', frame => (resolve(frame[0]), socket.end())).on('end', () => resolve('no goodbye')).on('error', error => resolve(error.code))));
  };
  await once(server.on('upgrade', upgrade).listen(8100), 'listening');
  if (tls?.key) await once(require('https').createServer(tls, answer).on('upgrade', upgrade).listen(8143), 'listening');
  return server;
};

// The same seed gives the same choices.
exports.generator = seed => {
  let state = seed * 2654435761 + 1;
  const next = () => (state = (Math.imul(state ^ state >>> 15, 2246822507) + 1013904223) >>> 0) >>> 8;
  return choices => choices[next() % choices.length];
};

exports.firstLine = error => `error: ${error.message.split('\n')[0]}`;
exports.digest = bytes => createHash('sha256').update(bytes).digest('hex').slice(0, 12);
exports.report = (name, seen) => console.log(`${name}\t${JSON.stringify(seen)}`);

exports.main = run => run().then(() => process.exit(), error => {
  console.error(error);
  process.exit(1);
});
