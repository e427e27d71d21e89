// Each worker of Playwright Test loads this first. The reporter hears of a step only after the worker has gone on, so it is
// the worker that marks its tests for its browsers. It knows each step by what it tells the runner.
'use strict';
const { createRequire } = require('node:module');
const { failureOf, nameOf, outcomeOf, tell } = require('./attempt.js');

/** @typedef {import('@playwright/test').TestInfo} TestInfo */

const { env } = process;
const worker = env.BROKER_TESTS_WORKER = String(process.pid);
for (const name of ['BROKER_PLAYWRIGHT_URL', 'BROKER_WEBDRIVER_URL', 'PW_TEST_CONNECT_WS_ENDPOINT']) {
  if (env[name]) env[name] = env[name].replace('/any-worker/', `/${worker}/`);
}
env.BROKER_CDP_URL = `${env.BROKER_CDP_URL?.split('?')[0]}?worker=${worker}`;

/** @type {{info: TestInfo, closing: boolean, said: string} | undefined} */
let current;

/** @returns {TestInfo | undefined} */
function runningTest() {
  try {
    return createRequire(process.argv[1])('playwright/test').test.info();
  } catch {
    return undefined; // evidence is then kept by context
  }
}

/** @param {string} outcome */
function say(outcome) {
  if (!current || outcome === 'interrupted' || outcome === current.said) return;
  current.said = outcome;
  const { testId: id, project, titlePath, file, line, retry, errors } = current.info;
  tell({
    ...nameOf(process.ppid, { id, project: project.name, titles: titlePath.slice(1), file, line }),
    ...outcome === 'failed' && failureOf(errors),
    worker, outcome, attempt: retry + 1, reported: true,
  });
}

/** @param {{method?: string, params?: {title?: string}}} event what the worker tells the runner */
function hear({ method, params }) {
  if (method === 'testBegin') {
    const info = runningTest();
    current = info && { info, closing: false, said: '' };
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

process.send = new Proxy(/** @type {NonNullable<typeof process.send>} */ (process.send), {
  apply(send, self, args) {
    if (args[0]?.method === '__dispatch__') hear(args[0].params); // first, so that the reporter's line comes later
    return Reflect.apply(send, self, args);
  },
});
