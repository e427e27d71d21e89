// How leases have ended, with their evidence if they left any.
import { ask, unlessMissing } from './api.js';
import { confirmed, el, facts, refill } from './dom.js';
import { pieceColumns } from './evidence.js';
import { titledTable } from './list.js';
import { recordingSlot } from './recording.js';
import { problemLine, repeat } from './retry.js';
import { ago, causes, identity, jobLink, leaseCell, nameOf, outcome, span } from './words.js';

/** @import {EndedLease, Evidence} from './api.js' */
/** @import {Columns} from './list.js' */

/** How long the header tells of a lost browser or a restart, although all is well again. */
export const lossAge = 5 * 60_000;

/** @type {(ended: EndedLease[]) => EndedLease[]} Picks one lease of each browser that was lost a short while ago. */
export const lostBrowsers = ended => [...new Map(ended
  .filter(({ end, endTime }) => end.reason === 'END_REASON_BROWSER_LOST' && Date.now() - Date.parse(endTime) < lossAge)
  .map(lease => [`${lease.replica} ${lease.browserId}`, lease])).values()];

/** @type {Columns<EndedLease>} */
const columns = {
  Lease: leaseCell,
  Outcome: outcome,
  Cause: ({ end }) => el('bdi', { className: 'clip', title: end.message }, end.message),
  Ended: ({ endTime }) => ago(endTime),
  Lasted: ({ startTime, endTime }) => span(startTime, endTime),
};

export const endedList = () => titledTable('Recently ended', columns);

/** @type {(lease: EndedLease | undefined, pieces: Evidence[]) => string} */
function withoutEvidence(lease, pieces) {
  if (pieces.length) return 'Its evidence is kept by test or by context.';
  if (!lease) return 'It is not running, has no evidence, and is not among those that have ended lately. A broker forgets its leases when it restarts.';
  return lease.recorded ? 'No evidence of it is kept.' : 'It did not ask for evidence, so there is none.';
}

/**
 * It keeps asking: a job's end may yet turn the lease red, or drop its evidence.
 * @param {string} id of a lease that does not run, or of a piece of evidence
 * @param {AbortSignal} signal
 */
export function endedView(id, signal) {
  const [name, marks, cause, details] = [el('h1', 'title'), el('div', 'chips'), el('div'), el('dl')];
  const slot = recordingSlot(el('section', 'panel', el('h2', {}, 'Lease'), details), signal);
  const [others, problem] = [titledTable('More evidence of this lease', pieceColumns), problemLine()];
  const remove = el('button', { className: 'danger', hidden: true, onclick: () => problem.attempt(async () => {
    if (!await confirmed(signal, `Delete the evidence ${id}?`, 'Delete', el('p', 'muted', 'Its files go for good.'))) return;
    await ask(['evidence', id], { method: 'DELETE' });
    location.hash = '#/evidence';
  }) }, 'Delete evidence');

  const unanswered = repeat(2000, signal, async () => {
    /** @type {[{evidence: Evidence} | undefined, {leases: (EndedLease | undefined)[]}, {evidence: Evidence[]}]} */
    const [stored, { leases: [ended] }, found] = await Promise.all([
      ask(['evidence', id]).catch(unlessMissing), ask(['ended'], { query: { id } }), ask(['evidence'], { query: { search: id } })]);
    const evidence = stored?.evidence;
    const pieces = found.evidence.filter(piece => piece.leaseId === id && piece.id !== id);
    const [lease, end, jobId] = [evidence ?? ended, ended?.end ?? evidence?.end, (evidence ?? pieces[0])?.jobId];
    const { attempt, pageError, exitCode } = evidence ?? {};
    refill(name, el('bdi', {}, attempt?.title ?? (lease ? nameOf(id, lease.labels) : pieces.length ? id : `The broker does not know the lease ${id}`)));
    refill(marks, lease && outcome({ end, attempt, exitCode: exitCode ?? pieces[0]?.exitCode }));
    refill(cause, end?.message && end.reason !== 'END_REASON_RELEASED' && el('p', 'alert bad sentence', end.message),
      end?.warning && el('p', 'alert warn sentence', end.warning), causes({ ...attempt, pageError }));
    refill(details, ...facts(lease ? [...identity(lease), ['Part of', jobId && el('a', { href: jobLink(jobId) }, `The job ${jobId}`)],
      ['Ended', new Date(lease.endTime).toLocaleString()], ['Lasted', span(lease.startTime, lease.endTime)], ['Cause', end?.message]] : [['Id', id]]));
    remove.hidden = !evidence;
    others.show(pieces);
    slot.show(evidence ?? withoutEvidence(ended, pieces));
  });
  return el('div', {}, el('div', 'heading', name, marks, el('div', 'actions', remove)), unanswered, problem.node, cause, slot.node, others.node);
}
