// How tests have done across jobs, and one test's past.
import { ask } from './api.js';
import { el, pill } from './dom.js';
import { pagedList } from './list.js';
import { choice, periodChoice, setting } from './place.js';
import { ago, causeCell, historyLink, jobLink, jobName, nameCell, origin, testOutcome } from './words.js';

/** @import {TestHistory, TestRun, View} from './api.js' */
/** @import {Columns} from './list.js' */

/** @type {(tone: string, part: number, whole: number) => HTMLElement | string} */
const share = (tone, part, whole) => part ? pill(tone, `${part} (${Math.max(1, Math.round(100 * part / whole))}%)`) : '0';

/** @type {Columns<TestHistory & {id: string}>} */
const columns = {
  Test: test => nameCell(historyLink(test), test.title, test.tenant !== 'default' && test.tenant, test.repository, test.file),
  Runs: ({ runs }) => `${runs}`,
  Failed: ({ failures, runs }) => share('bad', failures, runs),
  Flaky: ({ flakyRuns, runs }) => share('warn', flakyRuns, runs),
  Takes: ({ runs, meanSeconds }) => runs > 0 && `${meanSeconds.toFixed(1)} s`,
  Last: ({ lastOutcome, lastTime }) => [testOutcome(lastOutcome), ' ', ago(lastTime)],
};

/** @type {(signal: AbortSignal) => View} */
export const testList = signal => ({
  node: pagedList({
    heading: el('h1', {}, 'Tests'), hint: 'Search by title, file or repository', columns,
    choices: [choice('order', 'Order', { failed: 'Most failures first', flaky: 'Flakiest first' }), periodChoice()],
    async load(search, after) {
      const query = { search, after, order: setting('order'), days: setting('days'), repository: setting('repository') };
      /** @type {{tests: TestHistory[], nextPageToken: string}} */
      const page = await ask(['tests'], { query });
      return { items: page.tests.map(test => ({ ...test, id: historyLink(test) })), next: page.nextPageToken };
    },
    empty: [el('h3', {}, setting('order') === 'flaky' ? 'No test was flaky in this time' : 'No job with tests has ended in this time'),
      el('p', 'muted', 'Playwright Test and pytest report their tests by themselves. For other runners, name their JUnit files:'),
      el('code', 'command', "brokerctl run --junit 'reports/*.xml' -- npm test")],
  }, signal),
  update() {},
});

/** @type {Columns<TestRun & {id: string}>} */
const runColumns = {
  Job: ({ job, testId }) => nameCell(jobLink(job.id, testId), jobName(job), ...origin(job.labels), job.id),
  Outcome: ({ outcome }) => testOutcome(outcome),
  Cause: causeCell,
  Took: ({ seconds }) => `${seconds.toFixed(1)} s`,
  When: ({ job }) => ago(job.createTime),
  Evidence: ({ job, testId, evidenceId }) => evidenceId && el('a', { href: jobLink(job.id, testId) }, 'Open'),
};

/** @type {(signal: AbortSignal) => View} */
export function testPast(signal) {
  const test = Object.fromEntries(['tenant', 'repository', 'file', 'title'].map(name => [name, setting(name)]));
  const runs = pagedList({
    heading: el('h1', 'title', el('bdi', {}, test.title)), columns: runColumns,
    choices: [el('bdi', 'muted', [test.repository, test.file].filter(Boolean).join(' · '))],
    async load(_, after) {
      /** @type {{runs: TestRun[], nextPageToken: string}} */
      const page = await ask(['tests', 'runs'], { query: { ...test, after } });
      return { items: page.runs.map(run => ({ ...run, id: run.job.id })), next: page.nextPageToken };
    },
    empty: [el('h3', {}, 'No job that has ended has run this test')],
  }, signal);
  return { node: el('div', {}, el('a', { className: 'clip crumb', href: '#/tests' }, 'Tests'), runs), update() {} };
}
