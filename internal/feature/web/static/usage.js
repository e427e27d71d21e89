// What jobs have used, by day and by repository.
import { listAll } from './api.js';
import { el, refill } from './dom.js';
import { titledTable } from './list.js';
import { choice, periodChoice, setting } from './place.js';
import { repeat } from './retry.js';

/** @import {Usage, View} from './api.js' */
/** @import {Columns} from './list.js' */

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const measures = {
  leaseSeconds: 'Lease time', slotSeconds: 'Slot time', cpuSeconds: 'CPU time', waitSeconds: 'Time in the queue', jobs: 'Jobs',
  failedTests: 'Failed tests',
};

/** @typedef {keyof typeof measures} Measure */

/** @type {(measure: Measure, value: number) => string} */
const amount = (measure, value) => measure.endsWith('Seconds') ? duration(value) : `${value}`;

/** @type {Columns<Usage & {id: string}>} */
const columns = {
  Repository: ({ tenant, repository }) => [
    el('a', { className: 'title', href: `#/tests?${new URLSearchParams({ repository })}` }, el('bdi', {}, repository || '(none)')),
    tenant !== 'default' && el('bdi', 'muted clip', tenant),
  ],
  ...Object.fromEntries(Object.entries(measures).map(([key, name]) => {
    const measure = /** @type {Measure} */ (key);
    return [name, (/** @type {Usage} */ row) => amount(measure, row[measure])];
  })),
  'Failed jobs': ({ failedJobs }) => `${failedJobs}`,
};

/** @type {(rows: Usage[], measure: Measure, days: number) => HTMLElement[]} One bar for each day in UTC. */
function chart(rows, measure, days) {
  const dates = Array.from({ length: days }, (_, i) => new Date(Date.now() - (days - 1 - i) * 86_400_000).toISOString().slice(0, 10));
  const sums = dates.map(date => rows.reduce((sum, row) => sum + (row.day === date ? row[measure] : 0), 0));
  const top = Math.max(...sums);
  const bars = sums.map((sum, i) => {
    const [text, bar] = [`${dates[i]}: ${amount(measure, sum)}`, el('i')];
    bar.style.height = `${top && 100 * sum / top}%`;
    return el('li', { title: text, ariaLabel: text }, bar);
  });
  const total = amount(measure, sums.reduce((a, b) => a + b));
  return [
    el('div', 'panel-heading', el('h2', {}, `${measures[measure]} each day`), el('span', 'muted', `${total} in all, at most ${amount(measure, top)} a day`)),
    el('ul', 'bars', ...bars), el('p', 'dates muted', el('span', {}, dates[0]), el('span', {}, dates.at(-1))),
  ];
}

/** @type {(signal: AbortSignal) => View} */
export function usageView(signal) {
  const measure = /** @type {Measure} */ (Object.hasOwn(measures, setting('of')) ? setting('of') : 'leaseSeconds');
  const days = `${Math.min(400, Math.max(1, parseInt(setting('days')) || 30))}`;
  const [byDay, byRepository] = [el('section', 'panel'), titledTable('By repository', columns)];
  const unanswered = repeat(10_000, signal, async () => {
    /** @type {Usage[][]} */
    const [daily, sums] = await Promise.all(['day', 'repository'].map(by => listAll(['usage'], 'usage', { by, days })));
    refill(byDay, ...chart(daily, measure, Number(days)));
    byRepository.show(sums.map(row => ({ ...row, id: `${row.tenant} ${row.repository}` })).sort((a, b) => b[measure] - a[measure]));
  });
  const heading = el('div', 'heading', el('h1', {}, 'Usage'), el('div', 'actions', choice('of', 'Measure', measures), periodChoice()));
  return { node: el('div', {}, heading, unanswered, byDay, byRepository.node), update() {} };
}
