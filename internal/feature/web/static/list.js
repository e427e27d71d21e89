// Lists that stay fresh, with search and paging.
import { ask } from './api.js';
import { el, fill, keyed, refill, table } from './dom.js';
import { repeat } from './retry.js';

/** @import {Child} from './dom.js' */

/**
 * @template Item
 * @typedef {Record<string, (item: Item) => Child | Child[]>} Columns What draws each cell of a row, by its heading.
 */

/**
 * A table whose cells are drawn again only where they change.
 * @template Item
 * @param {Columns<Item>} columns
 * @param {(item: Item) => string} keyOf
 */
export function liveTable(columns, keyOf) {
  const body = el('tbody');
  const node = el('div', { className: 'panel list', hidden: true }, table(Object.keys(columns), body));
  const show = keyed(body, keyOf, () => {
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

/** How long typing must rest before the broker is asked. */
const typingPause = 200;

/**
 * The search and the page are kept in the tab's history, so Back returns to them.
 * @template {{id: string}} Item
 * @param {{title: string, name: string, hint: string, columns: Columns<Item>, empty: Child[]}} list
 *   name is both the path to ask and the answer's field.
 * @param {AbortSignal} signal
 */
export function pagedList({ title, name, hint, columns, empty }, signal) {
  /** @type {{search: string, tokens: string[]}} */
  let place = history.state ?? { search: '', tokens: [] };
  let [next, asking] = ['', new AbortController()];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let typing;
  const rows = liveTable(columns, (/** @type {Item} */ item) => item.id);
  const [nothing, problem, number] = [el('div', { className: 'panel empty', hidden: true }), el('div'), el('span', 'muted')];
  const search = el('input', { type: 'search', value: place.search, placeholder: hint, ariaLabel: `Search ${name}`, oninput() {
    clearTimeout(typing);
    typing = setTimeout(go, typingPause, { search: search.value, tokens: [] });
  } });
  const newer = el('button', { onclick: () => go({ ...place, tokens: place.tokens.slice(0, -1) }) }, 'Newer');
  const older = el('button', { onclick: () => go({ ...place, tokens: [...place.tokens, next] }) }, 'Older');
  const pager = el('div', { className: 'pager', hidden: true }, newer, number, older);

  /** @param {typeof place} to */
  function go(to) {
    if (signal.aborted) return;
    history.replaceState(place = to, '');
    older.disabled = true;
    asking.abort();
    asking = new AbortController();
    const until = AbortSignal.any([signal, asking.signal]);
    fill(problem, repeat(2000, until, async () => {
      const page = await ask([name], { query: { search: to.search, after: to.tokens.at(-1) ?? '' } });
      if (until.aborted) return;
      next = page.nextPageToken;
      rows.show(page[name]);
      nothing.hidden = !rows.node.hidden;
      fill(nothing, ...to.tokens.length ? [el('h3', {}, 'Nothing is older')] : to.search ? [el('h3', {}, 'Nothing matches the search')] : empty);
      [newer.disabled, older.disabled, pager.hidden] = [!to.tokens.length, !next, !to.tokens.length && !next];
      refill(number, `Page ${to.tokens.length + 1}`);
    }));
  }
  go(place);
  return el('div', {}, el('div', 'heading', el('h1', {}, title), search), problem, rows.node, nothing, pager);
}
