// Each worker of Playwright Test loads this first. It marks the worker's tests among the commands to its browsers, which is
// the only place where the order of the two is certain. Without the internals that it reads, evidence is kept by context.
'use strict';
const childProcess = require('node:child_process');
const { subscribe } = require('node:diagnostics_channel');
const { writeFileSync } = require('node:fs');
const { errorOf, nameOf, outcomeOf, receiptOf } = require('./attempt.js');

/** @typedef {import('@playwright/test').TestInfo} TestInfo */

/** Playwright ignores the reply to a command with this id. */
const unanswered = -9999;

/** @type {Set<(message: string) => void>} */
const browsers = new Set();
/** @type {{info: TestInfo, closing: boolean, said: string} | undefined} */
let current;
/** @type {(() => TestInfo | null) | undefined} */
let currentTestInfo;

/** @param {TestInfo} info */
function nameFor({ testId: id, project, titlePath, file, line }) {
  return nameOf(process.ppid, { id, project: project.name, titles: titlePath.slice(1), file, line });
}

/**
 * @param {TestInfo} info
 * @param {string} outcome
 */
function markOf(info, outcome) {
  const error = outcome === 'failed' ? errorOf(info.errors) : '';
  const brokerTest = { ...nameFor(info), attempt: info.retry + 1, outcome, error, reported: true };
  return JSON.stringify({ id: unanswered, method: 'Browser.getVersion', params: { brokerTest } });
}

/** @param {string | undefined} outcome */
function say(outcome) {
  if (!current || !outcome || outcome === current.said) return;
  current.said = outcome;
  const mark = markOf(current.info, outcome);
  browsers.forEach(send => send(mark));
  if (outcome !== 'failed' || !browsers.size) return;
  try {
    writeFileSync(receiptOf(nameFor(current.info).id, current.info.retry + 1), '');
  } catch {
    // A full disk, or a suite that outlives `run`, must not fail the tests.
  }
}

/**
 * @param {import('node:stream').Writable} stream
 * @param {(message: string) => string | Buffer} frame
 */
function addBrowser(stream, frame) {
  /** @param {string} message */
  const send = message => void (stream.writable && stream.write(frame(message)));
  browsers.add(send);
  stream.on('error', () => {}).on('close', () => browsers.delete(send));
  if (current) send(markOf(current.info, 'running'));
}

/**
 * @param {string} message
 * @returns {Buffer} a WebSocket text frame with a mask of zeros, and always long enough for a length of 16 bits
 */
function webSocketFrame(message) {
  const payload = Buffer.from(message.padEnd(126));
  return Buffer.concat([Buffer.from([0x81, 0xfe, payload.length >> 8, payload.length & 0xff, 0, 0, 0, 0]), payload]);
}

/** @param {{method?: string, params?: {title?: string}}} event what the worker tells the runner */
function hear({ method, params }) {
  if (method === 'testBegin') {
    currentTestInfo ??= Object.values(require.cache).find(module => /playwright.*globals\.js$/.test(module?.id ?? ''))?.exports.currentTestInfo;
    const info = currentTestInfo?.();
    current = info ? { info, closing: false, said: '' } : undefined;
    say('running');
  }
  if (!current) return;
  const outcome = outcomeOf(current.info.status, current.info.expectedStatus);
  const step = method === 'stepBegin' ? params?.title : undefined;
  current.closing ||= step === 'After Hooks';
  // After a failure the worker closes its browser before the test has ended.
  if (method === 'testEnd' || step === 'Worker Cleanup' && outcome === 'failed') {
    say(outcome);
    current = undefined;
  } else if (current.closing && method === 'stepBegin') {
    say(outcome === 'passed' ? 'passing' : 'running');
  }
}

/**
 * @param {any} holder
 * @param {string} name
 * @param {(result: any, args: any[]) => void} after
 */
function observe(holder, name, after) {
  holder[name] = new Proxy(holder[name], {
    apply(original, self, args) {
      const result = Reflect.apply(original, self, args);
      after(result, args);
      return result;
    },
  });
}

observe(process, 'send', (_, [message]) => hear(message?.method === '__dispatch__' ? message.params : {}));
observe(childProcess, 'spawn', (child, [, args]) => {
  if (Array.isArray(args) && args.includes('--remote-debugging-pipe') && child.stdio?.[3]) addBrowser(child.stdio[3], text => `${text}\0`);
});
subscribe('http.client.request.start', message => {
  const { request } = /** @type {{request: import('node:http').ClientRequest}} */ (message);
  const leased = request.path.startsWith('/devtools/') && process.env.BROKER_CDP_URL?.endsWith(request.path);
  if (leased && String(request.getHeader('user-agent')).startsWith('Playwright/')) {
    request.on('upgrade', (_, socket) => addBrowser(socket, webSocketFrame));
  }
});
