// One lease: live while it runs, and then its evidence.
import { ask, explain } from './api.js';
import { confirmed, el, facts, fill, keyed, refill, repeat, table } from './dom.js';
import { evidenceView } from './evidence.js';
import { liveScreen } from './screen.js';
import { badges, chips, clock, count, nameOf, span } from './words.js';

/** @import {ConsoleLine, Lease, Page, PageRequest, Report, View} from './api.js' */

/** @param {ConsoleLine} line */
function consoleRow({ time, page, level, text, source }) {
  const tone = { error: 'bad', exception: 'bad', assert: 'bad', warning: 'warn' }[level] ?? '';
  return el('tr', tone, el('td', 'muted', clock(time)), el('td', 'muted', `${page || ''}`), el('td', {}, level),
    el('td', { className: 'wide', title: source }, text));
}

/** @param {PageRequest} request */
function requestRow({ time, page, method, url, status, error, duration }) {
  return el('tr', error || status >= 400 ? 'bad' : duration ? '' : 'warn', el('td', 'muted', clock(time)), el('td', 'muted', `${page || ''}`),
    el('td', {}, error.replace('net::ERR_', '') || `${status || ''}`), el('td', {}, duration ? `${Math.round(parseFloat(duration) * 1000)} ms` : 'pending'),
    el('td', 'wide', `${method} ${url}`.trim()));
}

/**
 * A table that stays at its newest row, unless it has been scrolled away from there.
 * @param {string} title
 * @param {string[]} headings
 */
function tail(title, headings) {
  const body = el('tbody');
  const box = el('div', { className: 'log', tabIndex: 0, role: 'group', ariaLabel: title }, table(headings, body));
  return {
    node: el('section', 'panel', el('h2', {}, title), box),
    /** @param {HTMLElement[]} rows */
    show(rows) {
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
      refill(body, ...rows, !rows.length && el('tr', {}, el('td', { className: 'muted', colSpan: headings.length }, 'Nothing yet.')));
      if (atEnd) box.scrollTop = box.scrollHeight;
    },
  };
}

/** @param {Lease} lease */
function leaseFacts({ id, tenant, replica, browserId, rung, createTime, contexts, pages, connections, options }) {
  const { labels, evidence } = options;
  const kept = evidence?.mode === 'EVIDENCE_MODE_ALWAYS' ? 'Kept when it ends' : 'Kept if it fails';
  return facts([
    ['Id', el('code', {}, id)], ['Tenant', tenant !== 'default' && tenant], ['Worker', labels.worker], ['Job', labels.job],
    ['Labels', chips(labels).length > 0 && el('div', 'chips', ...chips(labels))],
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
function liveView(lease, signal) {
  const { id } = lease;
  const [name, marks, details, notice] = [el('h1', 'clip'), el('div', 'chips'), el('dl'), el('div', { role: 'status' })];
  const [tabs, address, problem] = [el('div', 'tabs'), el('p', 'address clip'), el('p', { className: 'problem', role: 'alert' })];
  const consoleLog = tail('Console', ['Time', 'Page', 'Level', 'Message']);
  const requestLog = tail('Requests', ['Time', 'Page', 'Status', 'Took', 'URL']);
  const hint = el('p', 'muted');
  /** @type {Page[]} */
  let pages = [];

  /** @param {unknown} error */
  const failed = error => refill(problem, explain(error));
  /** @param {() => Promise<unknown>} action */
  const attempt = action => () => action().then(() => refill(problem), failed);
  const control = el('button', { className: 'solid', onclick: attempt(() => screen.driving ? screen.handBack() : screen.takeOver()) });
  const unpin = el('button', { className: 'quiet', onclick: attempt(() => screen.show('')) }, 'Follow the active page');
  const screen = liveScreen(id, signal, { changed: draw, failed, left: () => control.focus() });
  const revoke = el('button', { className: 'danger', onclick: attempt(async () => {
    const words = el('input', { maxLength: 250 });
    const sure = await confirmed('Revoke this lease?', 'Revoke', el('p', 'muted', 'Its pages close at once, and its worker is told.'),
      el('label', {}, 'Message for the worker (optional)', words));
    if (sure) await ask(['leases', id, 'revoke'], { body: { message: words.value } });
  }) }, 'Revoke');

  const showTabs = keyed(tabs, page => page.id, (/** @type {Page} */ { id }) => {
    const node = el('button', { onclick: attempt(() => screen.show(id)) });
    return {
      node,
      /** @param {Page} page */
      update({ number, title, url }) {
        node.ariaPressed = `${id === screen.page}`;
        refill(node, el('span', 'muted', `${number}`), el('bdi', 'clip', title || url));
      },
    };
  });

  function draw() {
    const { handoff, options } = lease;
    refill(name, el('bdi', {}, nameOf(id, options.labels)));
    refill(marks, ...badges(lease));
    refill(details, ...leaseFacts(lease));
    refill(control, screen.driving ? 'Hand back' : 'Take over');
    control.disabled = !screen.connected();
    unpin.hidden = !screen.pinned;
    showTabs(pages);
    const shown = pages.find(page => page.id === screen.page);
    refill(address, shown?.problem && el('strong', 'problem', `${shown.problem} · `), el('bdi', {}, shown?.url || '\u00a0'));
    const asked = handoff?.askTime && el('bdi', {}, handoff.message);
    if (screen.driving) {
      refill(notice, el('p', 'alert accent', el('strong', {}, 'You have mouse and keyboard'), asked, el('span', 'muted', 'Escape leaves the picture.')));
    } else if (handoff?.taken) {
      refill(notice, el('p', 'alert accent', el('strong', {}, `${handoff.takenBy || 'A person'} has taken over`), asked));
    } else {
      refill(notice, handoff && el('p', 'alert warn', el('strong', {}, 'The worker is waiting for a person'), asked));
    }
  }

  repeat(1500, signal, async () => {
    /** @type {Report} */
    const report = await ask(['leases', id]);
    ({ pages } = report);
    consoleLog.show(report.console.map(consoleRow));
    requestLog.show(report.requests.map(requestRow));
    refill(hint, !report.recorded && 'This is what the open pages remember. A lease with evidence also shows pending requests.');
    draw();
  });
  return {
    node: el('div', {}, el('div', 'heading', name, marks, el('div', 'actions', control, revoke)), notice, problem,
      el('div', 'split',
        el('section', { className: 'panel window', ariaLabel: 'Live view' }, el('div', 'tab-bar', tabs, unpin), address, screen.node),
        el('section', 'panel', el('h2', {}, 'Lease'), details)),
      el('div', 'halves', consoleLog.node, requestLog.node), hint),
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
        fill(node, live?.node ?? evidenceView(id, until));
      }
      if (lease) live?.update(lease);
    },
  };
}
