// Puts the broker's values into words.
import { el, facts, pill } from './dom.js';

/** @import {Attempt, End, Job, Labels, Lease, TestIdentity} from './api.js' */
/** @import {Child} from './dom.js' */

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;

/**
 * @param {string} from
 * @param {string} [to]
 */
export function span(from, to) {
  const seconds = Math.max(0, Math.floor(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map(unit => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** @param {string | number} time */
export const clock = time => new Date(time).toLocaleTimeString([], { hour12: false });

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}

/**
 * @param {string} id
 * @param {Labels} labels
 */
export const nameOf = (id, labels) => labels.test || labels.job || labels.worker || id;

/** @param {string} id */
export const linkTo = id => `#/leases/${encodeURIComponent(id)}`;

const named = ['job', 'worker', 'test', 'branch', 'commit', 'shard', 'run', 'run-url'];

/** @param {Labels} labels those that the name does not show */
export const chips = labels => Object.entries(labels).filter(([key]) => !named.includes(key)).sort()
  .map(([key, value]) => el('span', { className: 'chip', title: `${key}=${value}` }, el('span', 'muted', key), ' ', el('bdi', {}, value)));

/** @param {End} end */
export const reasonOf = end => end.reason.replace('END_REASON_', '').replaceAll('_', ' ').toLowerCase();

/** @param {Lease} lease */
export function badges({ end, handoff, options }) {
  return [
    end && pill('', `ending: ${reasonOf(end)}`),
    handoff && (handoff.taken ? pill('accent', 'taken over') : pill('warn', 'needs a person')),
    options.evidence && pill('', options.evidence.video ? 'recording video' : 'recording'),
    options.borrow && pill('warn', 'borrowed'),
    options.exclusive && pill('', 'exclusive'),
  ];
}

/** @param {string} outcome of a test or an attempt */
export function testOutcome(outcome) {
  const word = outcome.replace('TEST_OUTCOME_', '').replace('UNSPECIFIED', 'unfinished').toLowerCase();
  return pill({ passed: 'good', flaky: 'warn', skipped: '' }[word] ?? 'bad', word);
}

/** @param {{end?: End, exitCode?: number, attempt?: Attempt}} ended A release is green only once its job has passed. */
export function outcome({ end, exitCode, attempt }) {
  if (attempt) return testOutcome(attempt.outcome);
  if (!end) return exitCode ? pill('bad', `exit code ${exitCode}`) : pill('', 'closed');
  if (end.reason === 'END_REASON_UNSPECIFIED') return pill('warn', 'unreadable');
  if (end.reason !== 'END_REASON_RELEASED') return pill('bad', reasonOf(end));
  return exitCode ? pill('bad', `exit code ${exitCode}`) : pill(exitCode === 0 ? 'good' : '', 'released');
}

/** @param {string} time */
export const ago = time => el('span', { title: new Date(time).toLocaleString() }, `${span(time)} ago`);

/** @param {Labels} labels A label is anybody's text, so only a web address becomes a link. */
function runLink({ run, 'run-url': url = '' }) {
  return /^https?:\/\//.test(url) ? el('a', { href: url, target: '_blank', rel: 'noreferrer' }, run || url) : run;
}

/** @param {Labels} labels */
export const origin = ({ branch, commit, shard }) => [branch, commit?.slice(0, 8), shard && `shard ${shard}`];

/** @param {TestIdentity} test */
export const historyLink = ({ tenant, repository, file, title }) => `#/tests/past?${new URLSearchParams({ tenant, repository, file, title })}`;

/**
 * What is said of any lease.
 * @param {{id: string, tenant: string, labels: Labels}} lease
 * @returns {[string, Child][]}
 */
export const identity = ({ id, tenant, labels }) => [
  ['Id', el('code', {}, id)], ['Tenant', tenant !== 'default' && tenant], ['Worker', labels.worker], ['Job', labels.job],
  ['Branch', labels.branch], ['Commit', labels.commit && el('code', {}, labels.commit.slice(0, 12))], ['Shard', labels.shard],
  ['CI run', runLink(labels)],
  ['Labels', chips(labels).length > 0 && el('div', 'chips', ...chips(labels))],
];

/**
 * The first cell of a list's row.
 * @param {string} href
 * @param {string} name
 * @param {(string | false | undefined)[]} details
 */
export const nameCell = (href, name, ...details) => [
  el('a', { className: 'title', href }, el('bdi', {}, name)), el('bdi', 'muted clip', details.filter(Boolean).join(' · ')),
];

/** @param {{id: string, tenant: string, labels: Labels}} lease */
export const leaseCell = ({ id, tenant, labels }) =>
  nameCell(linkTo(id), nameOf(id, labels), tenant !== 'default' && tenant, labels.job && labels.worker, id);

/** @param {string} problem a page's */
export const notLive = problem => `Not live: the page ${problem}`;

/** @param {Job} job */
export const jobName = ({ id, labels, command }) => labels.job || command || id;

/** @param {string[]} ids of a job, and perhaps of a test and an attempt */
export const jobLink = (...ids) => `#/jobs/${ids.map(encodeURIComponent).join('/')}`;

/** @param {string} text */
const firstLine = text => text.trim().split('\n', 1)[0];

/** @param {Attempt} attempt */
export const took = ({ startTime, endTime }) => startTime && endTime && `${((Date.parse(endTime) - Date.parse(startTime)) / 1000).toFixed(1)} s`;

/** @param {Partial<Attempt>} attempt */
export function causes({ outcome, error, pageError, failedLine }) {
  const skipped = outcome === 'TEST_OUTCOME_SKIPPED';
  return (error || pageError) && el('dl', skipped ? 'alert causes' : 'alert bad causes', ...facts([
    ['The page', pageError && el('pre', {}, pageError)], [skipped ? 'Skipped' : 'The test', error && el('pre', {}, error)],
    ['Failed at', failedLine && el('pre', {}, failedLine)],
  ]));
}

/** @param {{error?: string, pageError?: string}} attempt */
export const causeCell = ({ error = '', pageError = '' }) => [
  el('bdi', { className: 'clip', title: error }, firstLine(error)), el('bdi', { className: 'muted clip', title: pageError }, pageError),
];
