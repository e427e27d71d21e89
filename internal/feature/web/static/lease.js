// One lease: live while it runs, and then how it ended.
import { ask } from './api.js';
import { confirmed, el, facts, fill, keyed, refill } from './dom.js';
import { endedView } from './ended.js';
import { consoleEntry, failuresFirst, logPanel, requestEntry } from './logs.js';
import { problemLine, repeat } from './retry.js';
import { liveScreen } from './screen.js';
import { badges, clock, count, identity, jobLink, nameOf, span } from './words.js';

/** @import {Lease, Page, Report, View} from './api.js' */

/** @param {Lease} lease */
function leaseFacts({ id, tenant, replica, browserId, rung, createTime, contexts, pages, connections, options }) {
  const { labels, evidence } = options;
  const kept = evidence?.mode === 'EVIDENCE_MODE_ALWAYS' ? 'Kept when it ends' : 'Kept if it fails';
  return facts([
    ...identity({ id, tenant, labels }),
    ['Part of', options.jobId && el('a', { href: jobLink(options.jobId) }, `The job ${options.jobId}`)],
    ['Age', span(createTime)], ['Browser', replica ? `${replica}/${browserId}` : browserId],
    ['Rung', ['', '1, a context on a shared browser', '2, a browser for launches of its kind', '3, a browser of its own'][rung] ?? ''],
    ['Has', [count(contexts, 'context'), count(pages, 'page'), count(connections, 'client')].join(', ')],
    ['Profile', options.profile], ['Reuse key', options.reuse],
    ['Evidence', evidence ? `${kept}${evidence.bodies ? ', with bodies' : ''}${evidence.video ? ', with video' : ''}` : 'Off'],
  ]);
}

/**
 * @param {Lease} lease
 * @param {AbortSignal} signal
 */
async function revoke({ id, tenant, options: { labels } }, signal) {
  const words = el('input', { maxLength: 250 });
  const sure = await confirmed(signal, `Revoke the lease ${id}?`, 'Revoke', el('dl', {}, ...facts(identity({ id, tenant, labels }).slice(1))),
    el('p', 'muted', 'Its pages close at once, and its worker is told.'), el('label', {}, 'Message for the worker (optional)', words));
  if (sure) await ask(['leases', id, 'revoke'], { body: { message: words.value } });
}

/**
 * @param {Lease} lease
 * @param {AbortSignal} signal
 */
function liveView(lease, signal) {
  const { id } = lease;
  const [name, marks, details, notice] = [el('h1', 'title'), el('div', 'chips'), el('dl'), el('div', { role: 'status' })];
  const [tabs, address, hint, task] = [el('div', 'tabs'), el('p', 'address clip'), el('p', 'muted'), el('bdi')];
  const [consoleLog, requestLog] = [logPanel('Console', { timeOf: clock, follows: true }), logPanel('Requests', { timeOf: clock })];
  const problem = problemLine();
  /** @type {Page[]} */
  let pages = [];

  /** @param {() => Promise<unknown>} action */
  const attempt = action => () => problem.attempt(action);
  // Two buttons in two places, so that a second click cannot undo the first.
  const takeOver = el('button', { className: 'solid', onclick: attempt(() => screen.takeOver()) }, 'Take over');
  const handBack = el('button', { className: 'solid', onclick: attempt(() => screen.handBack()) }, 'Hand back');
  const driving = el('p', 'alert accent', el('strong', {}, 'You have mouse and keyboard'), task,
    el('span', 'muted', 'Escape leaves the picture.'), handBack);
  const unpin = el('button', { className: 'quiet', onclick: attempt(() => screen.show('')) }, 'Follow the active page');
  const screen = liveScreen(id, signal, { changed: draw, problem, left: () => handBack.focus() });

  const showTabs = keyed(tabs, page => page.id, (/** @type {Page} */ { id }) => {
    const node = el('button', { onclick: attempt(() => screen.show(id)) });
    return {
      node,
      /** @param {Page} page */
      update({ number, title, url }) {
        node.ariaPressed = `${id === screen.now.page}`;
        refill(node, el('span', 'muted', `${number}`), el('bdi', 'clip', title || url));
      },
    };
  });

  function draw() {
    const { handoff, options } = lease;
    refill(name, el('bdi', {}, nameOf(id, options.labels)));
    refill(marks, ...badges(lease));
    refill(details, ...leaseFacts(lease));
    takeOver.disabled = !screen.connected || !screen.now.viewer || screen.now.driving;
    driving.hidden = !screen.now.driving;
    unpin.hidden = !screen.now.pinned;
    showTabs(pages);
    const shown = pages.find(page => page.id === screen.now.page);
    screen.doubt(shown?.problem ?? '');
    refill(address, el('bdi', {}, shown?.url || '\u00a0'));
    refill(task, handoff?.message);
    const asked = el('bdi', {}, handoff?.message);
    if (screen.now.driving) refill(notice);
    else if (handoff?.taken) refill(notice, el('p', 'alert accent', el('strong', {}, `${handoff.takenBy || 'A person'} has taken over`), asked));
    else refill(notice, handoff && el('p', 'alert warn', el('strong', {}, 'The worker is waiting for a person'), asked));
  }

  const unreported = repeat(1500, signal, async () => {
    /** @type {Report} */
    const report = await ask(['leases', id]);
    ({ pages } = report);
    consoleLog.show(report.console.map(consoleEntry));
    requestLog.show(failuresFirst(report.requests.map(requestEntry).reverse()));
    refill(hint, report.recorded ? 'These are the latest 100 of each. Its evidence has the rest.'
      : 'These are the latest 100 of each that the open pages remember. A lease with evidence also shows pending requests.');
    draw();
  });
  const actions = el('div', 'actions', takeOver, el('button', { className: 'danger', onclick: attempt(() => revoke(lease, signal)) }, 'Revoke'));
  return {
    node: el('div', {}, el('div', 'heading', name, marks, actions), notice, driving,
      el('div', 'split',
        el('section', { className: 'panel window', ariaLabel: 'Live view' }, el('div', 'tab-bar', tabs, unpin), address, screen.node, problem.node),
        el('section', 'panel', el('h2', {}, 'Lease'), details)),
      unreported, el('div', 'halves', consoleLog.node, requestLog.node), hint),
    /** @param {Lease} now */
    update(now) {
      lease = now;
      draw();
    },
  };
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function leaseView(id, signal) {
  const node = el('div');
  /** @type {ReturnType<typeof liveView> | undefined} */
  let live;
  let showing = new AbortController();
  return {
    node,
    update({ leases }) {
      const lease = leases.find(lease => lease.id === id && !lease.end);
      if (!node.firstChild || !lease !== !live) {
        showing.abort();
        showing = new AbortController();
        const until = AbortSignal.any([signal, showing.signal]);
        live = lease && liveView(lease, until);
        fill(node, live?.node ?? endedView(id, until));
      }
      if (lease) live?.update(lease);
    },
  };
}
