// The list of jobs, and one job with its tests.
import { ask, listAll, unlessMissing } from './api.js';
import { el, facts, fill, pill, refill } from './dom.js';
import { pagedList, titledTable } from './list.js';
import { pieceColumns } from './evidence.js';
import { repeat } from './retry.js';
import { ago, badges, chips, count, firstLine, identity, jobLink, jobName, leaseCell, nameCell, span, testOutcome, took } from './words.js';

/** @import {Evidence, Job, Lease, Test, View} from './api.js' */
/** @import {Columns} from './list.js' */

/** @param {Job} job */
function jobState({ state, queuePosition, exitCode }) {
  const word = state.replace('JOB_STATE_', '').replaceAll('_', ' ').toLowerCase();
  if (word === 'queued') return pill('warn', queuePosition ? `queued, position ${queuePosition}` : word);
  if (word === 'failed') return pill('bad', `failed, exit code ${exitCode}`);
  return pill({ running: 'accent', passed: 'good' }[word] ?? 'bad', word);
}

/** @param {Job} job */
const testCounts = ({ tests }) => /** @type {const} */ ([['failed', 'bad'], ['flaky', 'warn'], ['passed', 'good'], ['skipped', '']])
  .map(([outcome, tone]) => !!tests?.[outcome] && pill(tone, `${tests[outcome]} ${outcome}`));

/** @param {Job} job */
const waited = ({ createTime, startTime, endTime }) => span(createTime, startTime ?? endTime);

/** @param {Job} job */
const ran = ({ startTime, endTime }) => startTime && span(startTime, endTime);

/** @type {Columns<Job>} */
const jobColumns = {
  Job: job => nameCell(jobLink(job.id), jobName(job), job.tenant !== 'default' && job.tenant, job.labels.worker, job.id),
  State: jobState,
  Tests: job => el('div', 'chips', ...testCounts(job)),
  Asked: ({ createTime }) => ago(createTime),
  Waited: waited,
  Ran: ran,
  Labels: ({ labels }) => el('div', 'chips', ...chips(labels)),
};

/** @type {(search: string, after: string) => Promise<{items: Job[], next: string}>} Those that run or wait come first, however old. */
async function loadJobs(search, after) {
  const present = after ? [] : await listAll(['jobs'], 'jobs', { search, when: 'present' });
  const past = await ask(['jobs'], { query: { search, after, when: 'past' } });
  return { items: [...present, ...past.jobs], next: past.nextPageToken };
}

/** @type {(signal: AbortSignal) => View} */
export const jobList = signal => ({
  node: pagedList({
    heading: el('h1', {}, 'Jobs'), hint: 'Search by label, command or state', columns: jobColumns, load: loadJobs,
    empty: [el('h3', {}, 'No jobs yet'), el('p', 'muted', 'Each run shows up here, with its tests:'),
      el('code', 'command', 'brokerctl run -- npx playwright test')],
  }, signal),
  update() {},
});

/** @type {(jobId: string) => Columns<Test>} */
const testColumns = jobId => ({
  Test: ({ id, title, file }) => nameCell(jobLink(jobId, id), title, file),
  Outcome: ({ outcome, attempts }) => [testOutcome(outcome), attempts.length > 1 && el('span', 'muted', ` ${count(attempts.length, 'attempt')}`)],
  Cause({ attempts }) {
    const { error = '', pageError = '' } = attempts.findLast(attempt => attempt.error || attempt.pageError) ?? {};
    return [el('bdi', { className: 'clip', title: error }, firstLine(error)), el('bdi', { className: 'muted clip', title: pageError }, pageError)];
  },
  Took: ({ attempts }) => attempts.slice(-1).map(took),
});

/** @type {Columns<Lease>} */
const leaseColumns = {
  Lease: ({ id, tenant, options }) => leaseCell({ id, tenant, labels: options.labels }),
  State: lease => el('div', 'chips', ...badges(lease)),
  Pages: ({ pages }) => `${pages}`,
  Age: ({ createTime }) => span(createTime),
};

/** How many pieces of evidence without a test a job's view lists. */
const listedPieces = 100;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function jobView(id, signal) {
  const [name, marks, cause, details] = [el('h1', 'clip'), el('div', 'chips'), el('div'), el('dl', 'panel across')];
  const [leases, pieces] = [titledTable('Running leases', leaseColumns), titledTable('Evidence outside tests', pieceColumns)];
  const [more, body] = [el('p', 'muted'), el('div')];
  let piecesRead = { state: '', time: 0 };

  const tests = () => pagedList({
    heading: el('h2', {}, 'Tests'), hint: 'Search by title or file', columns: testColumns(id),
    async load(search, after) {
      const page = await ask(['jobs', id, 'tests'], { query: { search, after } });
      return { items: page.tests, next: page.nextPageToken };
    },
    empty: [el('p', 'muted', 'The job has reported no test. Playwright Test reports its own, and other runners can mark theirs.')],
  }, signal);

  /** @param {Job} job It may have thousands, so they are read seldom. */
  async function showPieces({ state }) {
    if (state === piecesRead.state && Date.now() - piecesRead.time < 10_000) return;
    /** @type {Evidence[]} */
    const all = await listAll(['evidence'], 'evidence', { job: id });
    const found = all.filter(piece => !piece.attempt).sort((a, b) => Number(!a.pageError) - Number(!b.pageError));
    pieces.show(found.slice(0, listedPieces));
    refill(more, found.length > listedPieces && `Evidence lists ${found.length - listedPieces} more.`);
    piecesRead = { state, time: Date.now() };
  }

  const unanswered = repeat(1500, signal, async () => {
    /** @type {Job | undefined} */
    const job = (await ask(['jobs', id]).catch(unlessMissing))?.job;
    refill(name, el('bdi', {}, job ? jobName(job) : `The broker does not know the job ${id}`));
    body.hidden = !job;
    refill(marks, ...job ? [jobState(job), ...testCounts(job)] : []);
    if (!job) return;
    refill(cause, job.message && el('p', 'alert bad sentence', job.message), ...job.caveats.map(text => el('p', 'alert sentence', text)));
    refill(details, ...facts([
      ['Command', job.command && el('code', {}, job.command)], ...identity(job).filter(([fact]) => fact !== 'Job'),
      ['Asked', new Date(job.createTime).toLocaleString()], ['Slots', `${job.slots}`], ['Waited', waited(job)], ['Ran', ran(job)],
    ]));
    if (!body.firstChild) fill(body, cause, details, leases.node, tests(), pieces.node, more);
    await showPieces(job);
  });
  return {
    node: el('div', {}, el('div', 'heading', name, marks), unanswered, body),
    update: state => leases.show(state.leases.filter(lease => lease.options.jobId === id)),
  };
}
