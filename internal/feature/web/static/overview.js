// Capacity, the queue, the browsers, and a card for each lease.
import { ask } from './api.js';
import { el, keyed, refill } from './dom.js';
import { endedList } from './ended.js';
import { repeat } from './retry.js';
import { badges, chips, count, jobLink, linkTo, nameOf, notLive, span } from './words.js';

/** @import {Browser, Lease, State, Status, View} from './api.js' */

const thumbnailAge = 3000;

/**
 * Draws values over time, the latest on the right.
 * @param {number[]} values
 * @param {number} top
 */
function chart(values, top) {
  /** @type {(tag: string, attributes: Record<string, string>) => Element} */
  const shape = (tag, attributes) => {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const steps = values.map((value, i) => `V${39 - 37 * Math.min(1, value / Math.max(1, top))}H${i + 1}`).join('');
  const svg = shape('svg', { class: 'chart', viewBox: `0 0 ${values.length} 40`, preserveAspectRatio: 'none', 'aria-hidden': 'true' });
  svg.append(shape('path', { class: 'area', d: `M0 40${steps}V40Z` }), shape('path', { class: 'line', d: `M0 ${steps.slice(1)}` }));
  return svg;
}

/** @param {Browser} browser */
function browserRow({ id, replica, backend, connected, error, leases, version }) {
  const problem = error || (connected ? '' : 'not connected');
  return el('li', {},
    el('span', { className: `light ${problem ? 'bad' : 'good'}`, role: 'img', ariaLabel: problem ? 'not answering' : 'connected' }),
    el('strong', {}, replica ? `${replica}/${id}` : id),
    el('span', { className: problem ? 'problem clip' : 'muted clip', title: error }, problem || `${version?.product} · ${backend}`),
    el('span', 'figure', count(leases, 'lease')));
}

/** @param {Status['tenants'][0]} tenant */
const tenantRow = ({ name, quota, leases, queued }) => el('li', {}, el('strong', 'clip', name),
  queued > 0 && el('span', 'figure warn', `${queued} waiting`), el('span', 'figure', quota ? `${leases} of ${quota}` : count(leases, 'lease')));

/** @param {Status['slotHolders'][0]} holder */
const slotRow = ({ jobId, name, slots, idle }) => el('li', {},
  el('a', { className: 'clip', href: jobLink(jobId) }, el('bdi', {}, name || jobId)), el('span', 'figure', `${slots - idle} of ${slots} in use`));

function summary() {
  const [capacity, queue, browsers, tenants, slots] = ['capacity', 'queue', 'browsers', 'tenants', 'slots'].map(id => el('section', { id, className: 'panel tile' }));
  const [browserList, tenantList, slotList] = ['Browsers', 'Tenants', 'Slots'].map(ariaLabel => el('ul', { className: 'rows', tabIndex: 0, ariaLabel }));
  browsers.append(el('h2', {}, 'Browsers'), browserList);
  tenants.append(el('h2', {}, 'Tenants'), tenantList);
  slots.append(el('h2', {}, 'Slots set aside'), slotList);
  return {
    node: el('div', 'tiles', capacity, queue, slots, browsers, tenants),
    /** @param {State} state */
    update({ status, history }) {
      const { leases, maxLeases, queued, idleSlots, slotHolders } = status;
      capacity.classList.toggle('warn', leases + idleSlots >= maxLeases);
      refill(capacity, el('h2', {}, 'Capacity'), el('p', {}, el('b', {}, `${leases}`), ` of ${count(maxLeases, 'lease')}`,
        idleSlots > 0 && `, ${idleSlots} set aside`),
        chart(history.map(past => past.leases), maxLeases));
      queue.classList.toggle('warn', queued > 0);
      refill(queue, el('h2', {}, 'Queue'), el('p', {}, el('b', {}, `${queued}`), ` worker${queued === 1 ? '' : 's'} waiting`),
        chart(history.map(past => past.queued), Math.max(4, ...history.map(past => past.queued))));
      refill(browserList, ...status.browsers.map(browserRow), !status.browsers.length && el('li', 'muted', 'None is running.'));
      slots.hidden = !slotHolders.length;
      refill(slotList, ...slotHolders.map(slotRow));
      tenants.hidden = !status.tenants.length;
      refill(tenantList, ...status.tenants.map(tenantRow));
    },
  };
}

/** @param {Lease} lease */
function card({ id }) {
  const [picture, blank, marks] = [el('img', { alt: '', hidden: true }), el('span', 'muted'), el('div', 'marks')];
  const veil = el('p', 'veil');
  const [title, text] = [el('p', 'clip muted'), el('div', 'card-text')];
  const [name, details] = [el('h3'), el('div')];
  text.append(name, title, details);
  const node = el('li', {}, el('a', { className: 'panel card', href: linkTo(id) }, el('div', 'picture', picture, blank, veil, marks), text));
  let hasPages = false;
  return {
    node,
    pictured: 0,
    /** @param {Lease} lease */
    update(lease) {
      const { labels } = lease.options;
      hasPages = lease.pages > 0 && !lease.end;
      node.className = lease.end ? 'ending' : lease.handoff && !lease.handoff.taken ? 'waiting' : '';
      if (!lease.pages) {
        picture.hidden = true;
        refill(title, '\u00a0');
        refill(veil);
      }
      refill(blank, picture.hidden && (lease.pages ? 'No picture yet' : 'No page open'));
      refill(marks, ...badges(lease));
      refill(name, el('bdi', 'clip', nameOf(id, labels)), el('span', 'figure', span(lease.createTime)));
      const where = [lease.tenant !== 'default' && lease.tenant, labels.job && labels.worker, count(lease.pages, 'page')];
      refill(details, el('p', 'meta', el('bdi', 'clip', where.filter(Boolean).join(' · ')), el('code', 'clip', id)),
        el('div', 'chips', ...chips(labels)));
    },
    wantsPicture() {
      const { top, bottom } = node.getBoundingClientRect();
      return hasPages && bottom > 0 && top < innerHeight && Date.now() - this.pictured > thumbnailAge;
    },
    async takePicture() {
      this.pictured = Infinity;
      const page = await ask(['leases', id, 'thumbnail']).catch(() => undefined);
      this.pictured = Date.now();
      refill(veil, page?.problem ? notLive(page.problem) : !page?.jpeg && !picture.hidden && 'Not live: no new picture has come');
      if (!page) return;
      title.title = page.url;
      refill(title, el('bdi', {}, page.title || page.url || '\u00a0'));
      if (!page.jpeg) return;
      Object.assign(picture, { src: `data:image/jpeg;base64,${page.jpeg}`, hidden: false });
      refill(blank);
    },
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function overview(signal) {
  const [tiles, grid, total, empty] = [summary(), el('ul', 'cards'), el('span', 'muted'), el('div', 'panel empty')];
  const filter = el('input', { type: 'search', placeholder: 'Filter by label, tenant or id', ariaLabel: 'Filter leases', oninput: draw });
  const [ended, footer] = [endedList(), el('footer', 'muted')];
  const show = keyed(grid, lease => lease.id, card);
  /** @type {Lease[]} */
  let leases = [];
  let cards = show([]);

  function draw() {
    const words = filter.value.toLowerCase().split(/\s+/);
    cards = show(leases.filter(({ id, tenant, options }) => {
      const text = [id, tenant, ...Object.entries(options.labels).map(label => label.join('='))].join(' ').toLowerCase();
      return words.every(word => text.includes(word));
    }));
    refill(total, leases.length > 0 && (cards.length < leases.length ? `${cards.length} of ${leases.length}` : `${leases.length}`));
    empty.hidden = cards.length > 0;
    if (leases.length) refill(empty, el('h3', {}, 'No lease matches the filter'));
    else refill(empty, el('h3', {}, 'No leases right now'), el('p', 'muted', 'Each one shows up here with a live picture. To take one:'),
      el('code', 'command', 'brokerctl run -- npx playwright test'));
  }

  // Pictures cost the browser time, so only cards in view get them, and two at once.
  for (let i = 0; i < 2; i++) {
    repeat(150, signal, async () => cards.filter(c => c.wantsPicture()).sort((a, b) => a.pictured - b.pictured)[0]?.takePicture());
  }
  return {
    node: el('div', {}, el('h1', 'unseen', 'Overview'), tiles.node, el('div', 'heading', el('h2', {}, 'Leases ', total), filter), grid, empty,
      ended.node, footer),
    update(state) {
      tiles.update(state);
      ended.show(state.ended);
      const { version, startTime, replicas } = state.status;
      const draining = replicas.filter(replica => replica.drain && replica.name).map(replica => ` · ${replica.name} is draining`);
      refill(footer, `${version} · up ${span(startTime)}`, replicas.length > 1 && ` · ${replicas.length} replicas`, ...draining);
      ({ leases } = state);
      draw();
    },
  };
}
