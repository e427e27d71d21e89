// How leases have ended, with their evidence if they left any.
import { ask, unlessMissing } from './api.js';
import { confirmed, el, facts, fill, refill } from './dom.js';
import { liveTable } from './list.js';
import { recording } from './recording.js';
import { problemLine, repeat } from './retry.js';
import { ago, identity, leaseCell, nameOf, outcome, span } from './words.js';

/** @import {EndedLease, Evidence, State} from './api.js' */
/** @import {Columns} from './list.js' */

/** How long the header tells of a lost browser, although another has long taken its place. */
const lossAge = 5 * 60_000;

/** @type {(ended: EndedLease[]) => EndedLease[]} Picks one lease of each browser that was lost a short while ago. */
export const lostBrowsers = ended => [...new Map(ended
  .filter(({ end, endTime }) => end.reason === 'END_REASON_BROWSER_LOST' && Date.now() - Date.parse(endTime) < lossAge)
  .map(lease => [lease.browserId, lease])).values()];

/** @type {Columns<EndedLease>} */
const columns = {
  Lease: leaseCell,
  Outcome: outcome,
  Cause: ({ end }) => el('bdi', { className: 'clip', title: end.message }, end.message),
  Ended: ({ endTime }) => ago(endTime),
  Lasted: ({ startTime, endTime }) => span(startTime, endTime),
};

export function endedList() {
  const rows = liveTable(columns, lease => lease.id);
  const node = el('section', { id: 'ended', hidden: true }, el('div', 'heading', el('h2', {}, 'Recently ended')), rows.node);
  return {
    node,
    /** @param {State} state */
    update({ ended }) {
      rows.show(ended);
      node.hidden = !ended.length;
    },
  };
}

/** @param {EndedLease | undefined} lease one that has no evidence */
function withoutEvidence(lease) {
  if (!lease) return 'It is not running, has no evidence, and is not among those that have ended lately.';
  return lease.recorded ? 'No evidence of it is kept.' : 'It did not ask for evidence, so there is none.';
}

/**
 * It keeps asking: a job's end may yet turn the lease red, or drop its evidence.
 * @param {string} id of a lease that does not run
 * @param {AbortSignal} signal
 */
export function endedView(id, signal) {
  const [name, marks, cause, details, body] = [el('h1', 'clip'), el('div', 'chips'), el('div'), el('dl'), el('div')];
  const about = el('section', 'panel', el('h2', {}, 'Lease'), details);
  const problem = problemLine();
  const remove = el('button', { className: 'danger', hidden: true, onclick: () => problem.attempt(async () => {
    if (!await confirmed(signal, `Delete the evidence of ${id}?`, 'Delete', el('p', 'muted', 'Its files go for good.'))) return;
    await ask(['evidence', id], { method: 'DELETE' });
    location.hash = '#/evidence';
  }) }, 'Delete evidence');
  let [drawn, drawing] = ['', new AbortController()];

  const unanswered = repeat(1500, signal, async () => {
    /** @type {[{evidence: Evidence} | undefined, {leases: EndedLease[]}]} */
    const [stored, { leases: [ended] }] = await Promise.all([ask(['evidence', id]).catch(unlessMissing), ask(['ended'], { query: { id } })]);
    const evidence = stored?.evidence;
    const lease = evidence ?? ended;
    refill(name, el('bdi', {}, lease ? nameOf(id, lease.labels) : `The broker does not know the lease ${id}`));
    refill(marks, lease && outcome(lease));
    refill(cause, lease && lease.end.reason !== 'END_REASON_RELEASED' && el('p', 'alert bad sentence', lease.end.message),
      ended?.end.warning && el('p', 'alert warn sentence', ended.end.warning));
    refill(details, ...lease ? facts([...identity(lease), ['Ended', new Date(lease.endTime).toLocaleString()],
      ['Lasted', span(lease.startTime, lease.endTime)], ['Cause', lease.end.message]]) : []);
    remove.hidden = !evidence;

    const now = evidence ? evidence.files.map(file => file.name).join() : withoutEvidence(ended);
    if (now === drawn) return;
    drawing.abort();
    [drawn, drawing] = [now, new AbortController()];
    fill(body, evidence ? recording(evidence, about, AbortSignal.any([signal, drawing.signal]))
      : el('div', ended ? 'split' : '', el('div', 'panel empty muted', now), ended && about));
  });
  return el('div', {}, el('div', 'heading', name, marks, el('div', 'actions', remove)), unanswered, problem.node, cause, body);
}
