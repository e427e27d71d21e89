// The list of what leases have left.
import { ask } from './api.js';
import { el } from './dom.js';
import { pagedList } from './list.js';
import { ago, chips, nameCell, nameOf, outcome, size, span } from './words.js';

/** @import {Evidence, View} from './api.js' */
/** @import {Columns} from './list.js' */

/** @type {Columns<Evidence>} */
export const pieceColumns = {
  Of: ({ id, tenant, labels, attempt }) => nameCell(`#/evidence/${encodeURIComponent(id)}`, attempt?.title ?? nameOf(id, labels),
    tenant !== 'default' && tenant, attempt ? labels.job : labels.job && labels.worker, id),
  Outcome: outcome,
  Page: ({ pageUrl, pageError }) => [el('bdi', 'clip', pageUrl), el('bdi', { className: 'muted clip', title: pageError }, pageError)],
  Ended: ({ endTime }) => ago(endTime),
  Lasted: ({ startTime, endTime }) => span(startTime, endTime),
};

/** @type {Columns<Evidence>} */
const columns = {
  ...pieceColumns,
  Labels: ({ labels }) => el('div', 'chips', ...chips(labels)),
  Size: ({ files }) => size(files.reduce((sum, file) => sum + Number(file.sizeBytes), 0)),
};

/** @type {(signal: AbortSignal) => View} */
export const evidenceList = signal => ({
  node: pagedList({
    heading: el('h1', {}, 'Evidence'), hint: 'Search by test, label, address or id', columns,
    async load(search, after) {
      const page = await ask(['evidence'], { query: { search, after } });
      return { items: page.evidence, next: page.nextPageToken };
    },
    empty: [el('h3', {}, 'No evidence yet'),
      el('p', 'muted', 'A lease that asks for it leaves its console, its requests and its last screenshots here when it fails:'),
      el('code', 'command', 'brokerctl run --evidence on-failure -- npx playwright test')],
  }, signal),
  update() {},
});
