// Playwright Test loads this under `brokerctl run`.
'use strict';
const { join } = require('node:path');
const { failureOf, nameOf, outcomeOf, placeOf, tell } = require('./attempt.js');

/** No browser belongs to this worker. The real ones mark their own. */
const worker = 'reporter';
const verdicts = { expected: 'passed', unexpected: 'failed', flaky: 'flaky', skipped: 'skipped' };

module.exports = class {
  #errors = 0;

  constructor() {
    tell();
    // The workers are forked later, and the stand-in's preload loads this in them. A project may have dropped that from NODE_OPTIONS.
    process.env.BROKERCTL_WORKER_SCRIPT = join(__dirname, 'worker.js');
    require(join(__dirname, '../../../bin/preload.cjs'));
  }

  printsToStdio() {
    return false;
  }

  /** @param {import('@playwright/test/reporter').FullConfig} config */
  onBegin({ shard }) {
    if (shard) tell({ shard: `${shard.current}/${shard.total}` });
  }

  /**
   * @param {import('@playwright/test/reporter').TestCase} test
   * @param {import('@playwright/test/reporter').TestResult} result
   */
  onTestEnd(test, result) {
    const [, project, , ...titles] = test.titlePath();
    const outcome = outcomeOf(result.status, test.expectedStatus);
    const skip = test.annotations.findLast(({ type }) => type === 'skip' || type === 'fixme');
    const reasons = {
      passed: '',
      interrupted: 'It was interrupted.',
      skipped: skip ? skip.description : 'It did not run, since something before it failed.',
    };
    tell({
      ...nameOf(process.pid, { id: test.id, project, titles, ...test.location }),
      ...outcome === 'failed' ? failureOf(result.errors) : { error: reasons[outcome] },
      worker, outcome, attempt: result.retry + 1, seconds: result.duration / 1000,
      verdict: outcome === 'interrupted' ? '' : verdicts[test.outcome()],
    });
  }

  /** @param {import('@playwright/test/reporter').TestError} error one that belongs to no test, such as a file's at loading */
  onError(error) {
    if (/^\S*Testing stopped early/.test(error.message ?? '')) return;
    const file = error.location ? placeOf(error.location) : '';
    const id = `${process.pid}-error-${++this.#errors}`;
    tell({ ...failureOf([error]), id, title: '(outside any test)', file, worker, outcome: 'failed' });
  }
};
