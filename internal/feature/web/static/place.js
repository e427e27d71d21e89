// Keeps a view's settings in the address, so that a link or Back leads to the same place.
import { el } from './dom.js';

const settings = () => new URLSearchParams(location.hash.split('?')[1]);

/** @param {string} name */
export const setting = name => settings().get(name) ?? '';

/** The tokens of the pages after the first, up to the one that is shown. */
export const pageTokens = () => settings().getAll('after');

/** @type {(changes: Record<string, string | string[]>) => string} */
function addressWith(changes) {
  const all = settings();
  for (const [name, value] of Object.entries(changes)) {
    all.delete(name);
    for (const item of [value].flat().filter(Boolean)) all.append(name, item);
  }
  return (location.hash.split('?')[0] || '#/') + (all.size ? `?${all}` : '');
}

/** @param {Record<string, string | string[]>} changes which the view has made already */
export const note = changes => history.replaceState(history.state, '', addressWith(changes));

/** @type {(name: string, label: string, options: Record<string, string>, usual?: string) => HTMLElement} */
export function choice(name, label, options, usual = '') {
  const chosen = setting(name) || usual;
  /** @type {HTMLSelectElement} */
  const select = el('select', { ariaLabel: label, onchange() { location.hash = addressWith({ [name]: select.value, after: [] }); } },
    ...Object.entries(options).map(([value, text]) => el('option', { value, selected: value === chosen }, text)));
  return select;
}

export const periodChoice = () => choice('days', 'Period', { 1: 'Today', 7: '7 days', 30: '30 days', 90: '90 days' }, '30');

/** How long a view may take to grow to the height that it had. */
const growingTime = 5000;

/** The browser would restore the position before a view has its rows. */
history.scrollRestoration = 'manual';
let restoring = new AbortController();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let saving;
const saveScroll = () => history.replaceState({ top: scrollY }, '');
addEventListener('scroll', () => {
  clearTimeout(saving);
  if (restoring.signal.aborted) saving = setTimeout(saveScroll, 200);
});
addEventListener('click', saveScroll, { capture: true });

/** Follows a change of view. */
export function restoreScroll() {
  clearTimeout(saving);
  restoring.abort();
  const [top, over] = [history.state?.top ?? 0, restoring = new AbortController()];
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) over.abort();
  });
  observer.observe(document.body);
  over.signal.addEventListener('abort', () => observer.disconnect());
  for (const input of ['wheel', 'keydown', 'pointerdown']) addEventListener(input, () => over.abort(), { signal: over.signal });
  setTimeout(() => over.abort(), growingTime);
}
