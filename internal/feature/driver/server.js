// Node.js loads this before Playwright's `run-server`, in a jail that has no network. One server has many connections, and
// each is a lease with a browser, a disk and a network of its own. So this follows which connection caused each call, and
// leads the call there. A session's number names its two folders: one that the broker gives it, and its disk.
'use strict';
const { AsyncLocalStorage } = require('node:async_hooks');
const childProcess = require('node:child_process');
const dns = require('node:dns');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const os = require('node:os');
const { join } = require('node:path');
const tls = require('node:tls');

/** @typedef {{given: string, disk: string, hops: number}} Session */

/** @type {AsyncLocalStorage<Session>} */
const sessions = new AsyncLocalStorage();
const { connect } = net.Socket.prototype;
const { listen } = net.Server.prototype;
const { STOCK_FIREFOX, STOCK_FFMPEG, BIDI_PORT, PROXY_PORT, PLAYWRIGHT_BROWSERS_PATH } = process.env;
const exists = fs.existsSync;

/**
 * @param {any} holder
 * @param {string} name
 * @param {(original: Function, self: any, args: any[]) => unknown} apply
 */
function wrap(holder, name, apply) {
  holder[name] = new Proxy(holder[name], { apply });
}

/**
 * @param {net.Socket} socket one that a server has accepted, so that nothing says whose it is
 * @param {Session} session
 */
function assign(socket, session) {
  wrap(socket, 'emit', (emit, self, args) => sessions.run(session, () => emit.apply(self, args)));
}

// One connection's bad luck must not end the others.
process.on('uncaughtException', error => console.error(error));
wrap(os, 'tmpdir', original => sessions.getStore()?.disk ?? original());

// Listening

/**
 * @param {http.Server} server Playwright's own
 * @param {Function | undefined} onListening
 */
function serveBroker(server, onListening) {
  wrap(server, 'emit', (emit, self, args) => {
    if (args[0] !== 'upgrade') return emit.apply(self, args);
    const number = args[1].headers['browserbroker-session'];
    const session = { given: join(__dirname, number), disk: join(process.cwd(), number), hops: 0 };
    assign(args[2], session);
    return sessions.run(session, () => emit.apply(self, args));
  });
  Object.assign(server, { maxHeaderSize: 1 << 20 });
  return Reflect.apply(listen, server, [join(process.cwd(), 'server'), onListening]);
}

/**
 * Playwright runs a proxy for exposeNetwork and for client certificates. The broker and this script reach it by a path.
 * @param {net.Server} server
 * @param {Session} session
 */
function shareProxy(server, session) {
  server.prependListener('connection', socket => assign(socket, session));
  server.prependOnceListener('listening', () => {
    const { port } = /** @type {net.AddressInfo} */ (server.address());
    const twin = net.createServer(socket => sessions.run(session, () => server.emit('connection', socket)));
    Reflect.apply(listen, twin, [join(session.disk, `port-${port}`)]);
    wrap(server, 'close', (close, self, args) => twin.close() && close.apply(self, args));
  });
}

wrap(net.Server.prototype, 'listen', (original, server, args) => {
  const session = sessions.getStore();
  if (!session) return serveBroker(server, args.find(item => typeof item === 'function'));
  shareProxy(server, session);
  return original.apply(server, args);
});

// Connecting

/**
 * @param {{host?: string, port?: number | string}} target
 * @param {(error: Error) => void} fail
 * @returns {string} the path of a socket that takes one connection, and leads it to the target by the session's outlet
 */
function pathTo({ host = 'localhost', port }, fail) {
  const session = sessions.getStore();
  if (!session) throw new Error(`no session asked for the connection to ${host}`);
  const own = join(session.disk, `port-${Number(port)}`);
  if (['localhost', '127.0.0.1', '::1'].includes(host) && exists(own)) return own;

  const address = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const hop = net.createServer({ allowHalfOpen: true }, near => {
    hop.close();
    const far = Reflect.apply(connect, new net.Socket({ allowHalfOpen: true }), [join(session.given, 'outlet')]);
    far.write(`${address}\n`);
    far.once('data', (/** @type {Buffer} */ answer) => {
      if (answer[0] === 0x0a) {
        near.write(answer.subarray(1));
        near.pipe(far).pipe(near);
        return;
      }
      const why = String(answer).trim();
      const message = why === 'ENOTFOUND' ? `getaddrinfo ${why} ${host}` : `connect ${why} ${address}`;
      fail(Object.assign(new Error(message), { code: why.split(' ')[0] }));
      near.destroy();
    });
    far.on('error', () => near.destroy());
    near.on('error', () => {}).on('close', () => far.destroySoon());
  });
  const path = join(session.disk, `hop-${++session.hops}`);
  Reflect.apply(listen, hop, [path]);
  return path;
}

wrap(net.Socket.prototype, 'connect', (original, socket, args) => {
  const [options, ...rest] = Array.isArray(args[0]) ? args[0] : args;
  const target = typeof options === 'object' ? options : { port: options, host: rest.find(item => typeof item === 'string') };
  if (target.path) return original.apply(socket, args);
  const inJail = [BIDI_PORT, PROXY_PORT].includes(String(target.port)); // where no name resolves, not even localhost
  const way = inJail ? { host: '127.0.0.1', port: target.port } : { path: pathTo(target, error => socket.destroy(error)) };
  return original.call(socket, way, rest.find(item => typeof item === 'function'));
});

// A socket for TLS must know from the start that it goes to a path.
wrap(tls, 'connect', (original, self, [options, ...rest]) => {
  if (options.socket) return original.call(self, options, ...rest);
  /** @type {tls.TLSSocket} */
  const socket = original.call(self, { ...options, path: pathTo(options, error => socket.destroy(error)) }, ...rest);
  return socket;
});

// The broker resolves names, and judges what it finds.
wrap(dns.promises, 'lookup', async (_, self, [address, options]) => options?.all ? [{ address, family: 4 }] : { address, family: 4 });

// Two sessions' localhost are two hosts, so they share no connection that is kept alive.
wrap(http.Agent.prototype, 'getName', (original, agent, args) => original.apply(agent, args) + sessions.getStore()?.disk);

// Running programs

/** @type {[RegExp, string][]} */
const standIns = [
  [/\/chromium[-_](tip_of_tree_)?headless_shell-\d+\/.*shell$/, 'headless_shell'],
  [/\/chromium(_tip_of_tree)?-\d+\/.*\/(chrome|Chromium|Google Chrome for Testing)$|^\/opt\/google\/chrome[\w-]*\/chrome$/, 'chrome'],
  [/^\/opt\/microsoft\/msedge[\w-]*\/msedge$/, 'msedge'],
];

/**
 * @param {unknown} path
 * @returns {string | undefined} what serves for the program that Playwright expects there
 */
function programFor(path) {
  const session = sessions.getStore();
  if (typeof path !== 'string' || !session) return undefined;
  const standIn = standIns.find(([pattern]) => pattern.test(path));
  if (standIn) return join(session.given, 'bin', standIn[1]);
  if (path === '/snap/bin/firefox') return STOCK_FIREFOX;
  if (!join(path).startsWith(`${PLAYWRIGHT_BROWSERS_PATH}/`)) return undefined;
  return /\/ffmpeg-\w+$/.test(path) && !exists(path) ? STOCK_FFMPEG : path;
}

for (const [holder, name] of /** @type {const} */ ([[fs, 'accessSync'], [fs, 'existsSync'], [fs, 'stat'], [fs.promises, 'access']])) {
  wrap(holder, name, (original, self, [path, ...rest]) => original.call(self, programFor(path) ?? path, ...rest));
}

// Older servers let a client launch any program.
wrap(childProcess, 'spawn', (original, self, [path, args, options]) => {
  const program = programFor(path);
  if (!program) throw new Error(`the broker runs no ${path} for a client`);
  if (!BIDI_PORT) return original.call(self, program, args, { ...options, env: process.env, shell: false });
  // In the server's process group, a browser ends with the server.
  const own = args.map((/** @type {string} */ flag) => flag.replace(/^(--remote-debugging-port)=0$/, `$1=${BIDI_PORT}`));
  return original.call(self, program, own, { ...options, env: process.env, shell: false, detached: false });
});
