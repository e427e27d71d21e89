// The list of jobs, and one job with its tests.
import { ask, listAll, unlessMissing } from './api.js';
import { el, facts, fill, pill, refill } from './dom.js';
import { pagedList, titledTable } from './list.js';
import { pieceColumns } from './evidence.js';
import { repeat } from './retry.js';
import { ago, badges, causeCell, chips, count, identity, jobLink, jobName, leaseCell, nameCell, origin, span, testOutcome, took } from './words.js';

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
  Job: job => nameCell(jobLink(job.id), jobName(job), job.tenant !== 'default' && job.tenant, ...origin(job.labels), job.id),
  State: job => [jobState(job), job.queuePosition > 0 && el('span', 'muted title', job.message)],
  Tests: job => el('div', 'chips counts', ...testCounts(job)),
  Asked: ({ createTime }) => ago(createTime),
  Waited: waited,
  Ran: ran,
  Labels: ({ labels }) => el('div', 'chips', ...chips(labels)),
};

/** @param {Job} job */
const runOf = ({ id, tenant, labels }) => labels.run ? [tenant, labels.repository, labels.run].join(' ') : id;

/** @type {(jobs: Job[]) => Job[]} Moves the jobs of one CI run up to the first of them, in the order of their shards. */
const byRun = jobs => [...new Set(jobs.map(runOf))].flatMap(run => jobs.filter(job => runOf(job) === run)
  .sort((a, b) => (a.labels.shard ?? '').localeCompare(b.labels.shard ?? '', 'en', { numeric: true })));

/** @type {(search: string, after: string) => Promise<{items: Job[], next: string}>} Those that run or wait come first, however old. */
async function loadJobs(search, after) {
  const present = after ? [] : await listAll(['jobs'], 'jobs', { search, when: 'present' });
  const past = await ask(['jobs'], { query: { search, after, when: 'past' } });
  return { items: byRun([...present, ...past.jobs]), next: past.nextPageToken };
}

/** @type {(signal: AbortSignal) => View} */
export const jobList = signal => ({
  node: pagedList({
    heading: el('h1', {}, 'Jobs'), hint: 'Search by label, id, state or outcome', columns: jobColumns, load: loadJobs,
    empty: [el('h3', {}, 'No jobs yet'), el('p', 'muted', 'Each run shows up here, with its tests:'),
      el('code', 'command', 'brokerctl run -- npx playwright test')],
  }, signal),
  update() {},
});

/** @type {(jobId: string, isOver: () => boolean) => Columns<Test>} */
const testColumns = (jobId, isOver) => ({
  Test: ({ id, title, file }) => nameCell(jobLink(jobId, id), title, file),
  Outcome: ({ outcome, attempts }) => [!isOver() && !attempts.at(-1)?.endTime ? pill('accent', 'running') : testOutcome(outcome),
    attempts.length > 1 && el('span', 'muted', ` ${count(attempts.length, 'attempt')}`)],
  Cause: ({ attempts }) => causeCell(attempts.findLast(({ outcome }) => outcome.endsWith('FAILED')) ?? attempts.at(-1) ?? {}),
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
  const [name, marks, cause, details] = [el('h1', 'title'), el('div', 'chips'), el('div'), el('dl', 'panel across')];
  const [leases, pieces] = [titledTable('Running leases', leaseColumns), titledTable('Evidence outside tests', pieceColumns)];
  const [more, body] = [el('p', 'muted'), el('div')];
  const siblings = titledTable('Jobs of this CI run', jobColumns);
  let over = false;
  let piecesRead = { state: '', time: 0 };

  const tests = () => pagedList({
    heading: el('h2', {}, 'Tests'), hint: 'Search by title, outcome or error', columns: testColumns(id, () => over),
    async load(search, after) {
      const page = await ask(['jobs', id, 'tests'], { query: { search, after } });
      return { items: page.tests, next: page.nextPageToken };
    },
    empty: [el('p', 'muted', 'The job has reported no test. Playwright Test and pytest report their own. Other runners need brokerctl run --junit.')],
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
    over = Boolean(job.endTime);
    refill(cause, job.message && el('p', `alert sentence ${job.queuePosition ? 'warn' : 'bad'}`, job.message),
      ...job.caveats.map(text => el('p', 'alert sentence', text)));
    refill(details, ...facts([
      ['Command', job.command && el('code', {}, job.command)], ...identity(job).filter(([fact]) => fact !== 'Job'),
      ['Asked', new Date(job.createTime).toLocaleString()], ['Slots', `${job.slots}`], ['Waited', waited(job)], ['Ran', ran(job)],
    ]));
    if (!body.firstChild) fill(body, cause, details, leases.node, tests(), pieces.node, more, siblings.node);
    /** @type {Job[]} */
    const found = job.labels.run ? await listAll(['jobs'], 'jobs', { search: `run=${job.labels.run}` }) : [];
    const ofRun = found.filter(other => runOf(other) === runOf(job));
    siblings.show(ofRun.length > 1 ? byRun(ofRun) : []);
    await showPieces(job);
  });
  return {
    node: el('div', {}, el('div', 'heading', name, marks), unanswered, body),
    update: state => leases.show(state.leases.filter(lease => lease.options.jobId === id)),
  };
}
