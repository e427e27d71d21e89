// Lists that stay fresh, with search and paging.
import { el, fill, keyed, refill, table } from './dom.js';
import { note, pageTokens, setting } from './place.js';
import { repeat } from './retry.js';

/** @import {Child} from './dom.js' */

/**
 * @template Item
 * @typedef {Record<string, (item: Item) => Child | Child[]>} Columns What draws each cell of a row, by its heading.
 */

/**
 * A table whose cells are drawn again only where they change.
 * @template {{id: string}} Item
 * @param {Columns<Item>} columns
 */
function liveTable(columns) {
  const body = el('tbody');
  const node = el('div', { className: 'panel list', hidden: true }, table(Object.keys(columns), body));
  const show = keyed(body, (/** @type {Item} */ item) => item.id, () => {
    const cells = Object.values(columns).map(draw => ({ cell: el('td'), draw }));
    return {
      node: el('tr', {}, ...cells.map(({ cell }) => cell)),
      /** @param {Item} item */
      update: item => cells.forEach(({ cell, draw }) => refill(cell, ...[draw(item)].flat())),
    };
  });
  return {
    node,
    /** @param {Item[]} items */
    show(items) { node.hidden = !show(items).length; },
  };
}

/**
 * A section that is there only while it has rows.
 * @template {{id: string}} Item
 * @param {string} title
 * @param {Columns<Item>} columns
 */
export function titledTable(title, columns) {
  const rows = liveTable(columns);
  const node = el('section', { className: 'titled', ariaLabel: title, hidden: true }, el('div', 'heading', el('h2', {}, title)), rows.node);
  return {
    node,
    /** @param {Item[]} items */
    show(items) {
      rows.show(items);
      node.hidden = !items.length;
    },
  };
}

/** How long typing must rest before the broker is asked. */
const typingPause = 200;

/**
 * A list without a hint has no search.
 * @template {{id: string}} Item
 * @param {{heading: HTMLElement, hint?: string, choices?: HTMLElement[], columns: Columns<Item>, empty: Child[],
 *   load: (search: string, after: string) => Promise<{items: Item[], next: string}>}} list
 * @param {AbortSignal} signal
 */
export function pagedList({ heading, hint = '', choices = [], columns, empty, load }, signal) {
  /** @type {{search: string, tokens: string[]}} */
  let place = { search: setting('search'), tokens: pageTokens() };
  let [next, asking] = ['', new AbortController()];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let typing;
  const rows = liveTable(columns);
  const [nothing, problem, number] = [el('div', { className: 'panel empty', hidden: true }), el('div'), el('span', 'muted')];
  const search = el('input', { type: 'search', value: place.search, placeholder: hint, ariaLabel: `Search ${heading.textContent?.toLowerCase()}`, oninput() {
    clearTimeout(typing);
    typing = setTimeout(go, typingPause, { search: search.value, tokens: [] });
  } });
  const back = el('button', { onclick: () => go({ ...place, tokens: place.tokens.slice(0, -1) }) }, 'Previous');
  const onward = el('button', { onclick: () => go({ ...place, tokens: [...place.tokens, next] }) }, 'Next');
  const pager = el('div', { className: 'pager', hidden: true }, back, number, onward);

  /** @param {typeof place} to */
  function go(to) {
    if (signal.aborted) return;
    place = to;
    note({ search: to.search, after: to.tokens });
    onward.disabled = true;
    asking.abort();
    asking = new AbortController();
    const until = AbortSignal.any([signal, asking.signal]);
    fill(problem, repeat(2000, until, async () => {
      const page = await load(to.search, to.tokens.at(-1) ?? '');
      if (until.aborted) return;
      ({ next } = page);
      rows.show(page.items);
      nothing.hidden = !rows.node.hidden;
      fill(nothing, ...to.tokens.length ? [el('h3', {}, 'There is no more')] : to.search ? [el('h3', {}, 'Nothing matches the search')] : empty);
      [back.disabled, onward.disabled, pager.hidden] = [!to.tokens.length, !next, !to.tokens.length && !next];
      refill(number, `Page ${to.tokens.length + 1}`);
    }));
  }
  go(place);
  return el('div', {}, el('div', 'heading', heading, el('div', 'actions', ...choices, hint && search)), problem, rows.node, nothing, pager);
}
