// Playwright Test loads this under `brokerctl run`, which reads the attempts from a file beside it.
'use strict';
const { appendFileSync, existsSync } = require('node:fs');
const { join } = require('node:path');
const { errorOf, nameOf, outcomeOf, receiptOf } = require('./attempt.js');

/** @param {string} text */
function append(text) {
  try {
    appendFileSync(join(__dirname, 'attempts.jsonl'), text);
  } catch {
    // A full disk, or a suite that outlives `run`, must not fail the tests.
  }
}

module.exports = class {
  constructor() {
    append('');
    // The workers are forked later, and the stand-in's preload loads this in them. A project may have dropped that from NODE_OPTIONS.
    process.env.BROKERCTL_WORKER_SCRIPT = join(__dirname, 'worker.js');
    require(join(__dirname, '../../bin/preload.cjs'));
  }

  printsToStdio() {
    return false;
  }

  /**
   * @param {import('@playwright/test/reporter').TestCase} test
   * @param {import('@playwright/test/reporter').TestResult} result
   */
  onTestEnd(test, result) {
    const [, project, , ...titles] = test.titlePath();
    const { id, title, file } = nameOf(process.pid, { id: test.id, project, titles, ...test.location });
    const outcome = outcomeOf(result.status, test.expectedStatus);
    const number = result.retry + 1;
    let error = outcome ? '' : 'It was interrupted.';
    // Later lines may quote what was typed into a browser that has gone.
    if (outcome === 'failed' && !existsSync(receiptOf(id, number))) error = errorOf(result.errors).split('\n')[0];
    append(JSON.stringify({
      testId: id, title, file, error, number, outcome: `TEST_OUTCOME_${outcome?.toUpperCase() ?? 'UNSPECIFIED'}`,
      startTime: result.startTime, endTime: new Date(),
    }) + '\n');
  }
};
