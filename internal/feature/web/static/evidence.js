// The list of what leases have left.
import { el } from './dom.js';
import { pagedList } from './list.js';
import { ago, chips, leaseCell, outcome, size, span } from './words.js';

/** @import {Evidence, View} from './api.js' */
/** @import {Columns} from './list.js' */

/** @type {Columns<Evidence>} */
const columns = {
  Lease: leaseCell,
  Outcome: outcome,
  Ended: ({ endTime }) => ago(endTime),
  Lasted: ({ startTime, endTime }) => span(startTime, endTime),
  Labels: ({ labels }) => el('div', 'chips', ...chips(labels)),
  Size: ({ files }) => size(files.reduce((sum, file) => sum + Number(file.sizeBytes), 0)),
};

/** @type {(signal: AbortSignal) => View} */
export const evidenceList = signal => ({
  node: pagedList({
    title: 'Evidence', name: 'evidence', hint: 'Search by label, outcome or id', columns,
    empty: [el('h3', {}, 'No evidence yet'),
      el('p', 'muted', 'A lease that asks for it leaves its console, its requests and its last screenshots here when it fails:'),
      el('code', 'command', 'brokerctl run --evidence on-failure -- npx playwright test')],
  }, signal),
  update() {},
});
