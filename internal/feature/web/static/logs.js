// Console lines, events and requests, of a running lease or from files, as rows of one kind.
import { el, fill, refill } from './dom.js';

/**
 * @import {ConsoleLine, PageRequest} from './api.js'
 * @typedef {{time: number, page: number, kind: string, text: string, tone: string, source?: string, took?: number}} Entry
 */

/** @type {Record<string, string>} */
const tones = { error: 'bad', exception: 'bad', assert: 'bad', crashed: 'bad', warning: 'warn' };

/** @type {(line: ConsoleLine) => Entry} */
export const consoleEntry = ({ time, page, level, text, source }) =>
  ({ time: Date.parse(time), page, kind: level, text, source, tone: Object.hasOwn(tones, level) ? tones[level] : '' });

/** @type {(request: PageRequest) => Entry} */
export const requestEntry = ({ time, page, method, url, status, error, duration }) => ({
  time: Date.parse(time), page, kind: error.replace('net::ERR_', '') || `${status || (duration ? '' : 'pending')}`, text: `${method} ${url}`.trim(),
  took: duration ? parseFloat(duration) * 1000 : undefined, tone: error || status >= 400 ? 'bad' : duration ? '' : 'warn',
});

/** @param {Entry[]} entries Those that have not finished come second, and the order stays otherwise. */
export const failuresFirst = entries => ['bad', 'warn', ''].flatMap(tone => entries.filter(entry => entry.tone === tone));

/** @param {string | undefined} name such as page-2, or lease */
const pageNumber = name => Number(name?.replace('page-', '')) || 0;

/** @param {string} text of console.log or events.log, where a message's further lines are indented */
export const parseLog = text => text.split(/\n(?! {4})/).filter(Boolean).map(line => {
  const [time, page, level, ...words] = line.split(' ');
  return consoleEntry({ time, page: pageNumber(page), level, text: words.join(' ').replaceAll('\n    ', '\n'), source: '' });
});

/** How much of a failed request's answer is shown with it. */
const shownAnswer = 500;

/** @type {(text: string) => Entry[]} */
export const parseHar = text => JSON.parse(text).log.entries.map((/** @type {any} */ { startedDateTime, time, pageref, comment, request, response }) => {
  const entry = requestEntry({
    time: startedDateTime, page: pageNumber(pageref), method: request.method, url: request.url, status: response.status,
    error: response._error ?? '', duration: comment ? undefined : `${time / 1000}s`,
  });
  const { text: answer, encoding } = response.content;
  if (entry.tone === 'bad' && answer && !encoding) entry.text += `\n${answer.slice(0, shownAnswer)}${answer.length > shownAnswer ? '…' : ''}`;
  return entry;
});

/**
 * A list of entries with a filter. Every row is there, and the browser lays out only those in view.
 * @param {string} title
 * @param {{timeOf: (time: number) => string, follows?: boolean, choose?: (time: number) => void}} options With follows, it stays
 *   at its newest row unless it has been scrolled away from there. choose hears of a click on a row's time.
 */
export function logPanel(title, { timeOf, follows, choose }) {
  const [body, total] = [el('tbody'), el('span', 'muted')];
  const filter = el('input', { type: 'search', placeholder: 'Filter', ariaLabel: `Filter ${title.toLowerCase()}`, oninput: () => draw() });
  const box = el('div', { className: 'log', tabIndex: 0, role: 'group', ariaLabel: title }, el('table', {}, body));
  /** @type {Entry[]} */
  let entries = [];
  let shown = entries;

  /** @type {(entry: Entry, severalPages: boolean) => HTMLElement} */
  const row = ({ time, page, kind, text, tone, source, took }, severalPages) => el('tr', tone,
    el('td', 'muted when', choose ? el('button', { className: 'link', tabIndex: -1, onclick: () => choose(time) }, timeOf(time)) : timeOf(time)),
    severalPages && el('td', 'muted', page ? `page ${page}` : ''), el('td', 'kind', kind), el('td', { className: 'wide', title: source ?? '' }, text),
    took !== undefined && el('td', 'muted', `${Math.round(took)} ms`));

  function draw() {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
    const wanted = filter.value.toLowerCase();
    const severalPages = new Set(entries.map(entry => entry.page).filter(Boolean)).size > 1;
    shown = entries.filter(({ kind, text }) => `${kind} ${text}`.toLowerCase().includes(wanted));
    const rows = new DocumentFragment(); // there may be too many for one call's arguments
    for (const entry of shown) rows.append(row(entry, severalPages));
    refill(body, rows, !shown.length && el('tr', {}, el('td', 'muted', entries.length ? 'Nothing matches.' : 'Nothing.')));
    fill(total, shown.length < entries.length ? `${shown.length} of ${entries.length}` : `${entries.length}`);
    if (follows && atEnd) box.scrollTop = box.scrollHeight;
  }

  /** @param {number} index */
  function reveal(index) {
    const node = /** @type {HTMLElement | undefined} */ (body.children[index]);
    if (node && (node.offsetTop < box.scrollTop || node.offsetTop + 24 > box.scrollTop + box.clientHeight)) box.scrollTop = node.offsetTop;
    return node;
  }

  return {
    node: el('section', 'panel', el('div', 'panel-heading', el('h2', {}, `${title} `, total), filter), box),
    /** @param {Entry[]} now */
    show(now) {
      entries = now;
      draw();
    },
    showFirstFailure: () => reveal(shown.findIndex(entry => entry.tone === 'bad')),
    /** @param {number} time marks the last row up to then */
    point(time) {
      body.querySelector('[aria-current]')?.removeAttribute('aria-current');
      const last = shown.reduce((best, entry, i) => entry.time <= time && entry.time >= (shown[best]?.time ?? 0) ? i : best, -1);
      reveal(last)?.setAttribute('aria-current', 'true');
    },
  };
}
