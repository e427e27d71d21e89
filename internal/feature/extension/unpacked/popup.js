// Shows the service worker's state. Titles and names come from pages and workers, so they are only ever set as text.
import { isWeb } from './guard.js';

/** @import { State } from './background.js' */

const STATUS = { connected: 'Connected', waiting: 'Waiting for the broker', stopped: 'Stopped' };

const HINTS = {
  free: 'One worker can then see and control it. It stays open afterwards.',
  offered: 'A worker takes it with --borrow --shared-tab.',
  leased: 'A worker is using this tab.',
  closed: 'Only web pages can be shared.',
};

const worker = chrome.runtime.connect();

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/**
 * @param {HTMLElement} button
 * @param {string} action
 * @param {unknown} [argument]
 */
function bind(button, action, argument) {
  button.onclick = () => worker.postMessage({ action, argument });
}

/**
 * Fills a list. A row stays the same element while its item is there, so that an update cannot swallow a click.
 * @template {{id?: string | number}} T
 * @param {HTMLElement} list
 * @param {string} template
 * @param {T[]} items
 * @param {(row: HTMLElement, item: T) => void} fill
 */
function show(list, template, items, fill) {
  const rows = new Map(/** @type {HTMLElement[]} */ ([...list.children]).map(row => [row.dataset.id, row]));
  const blank = find('li', /** @type {HTMLTemplateElement} */ (find(template)).content);
  for (const item of items) {
    const id = String(item.id);
    const row = rows.get(id) ?? list.appendChild(/** @type {HTMLElement} */ (blank.cloneNode(true)));
    rows.delete(id);
    row.dataset.id = id;
    fill(row, item);
  }
  for (const row of rows.values()) row.remove();
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function label(element, text) {
  element.textContent = element.title = text;
}

/** @param {State} state */
async function render({ status, problem, leases, offered }) {
  const [all, [current]] = await Promise.all([chrome.tabs.query({}), chrome.tabs.query({ active: true, currentWindow: true })]);
  /** @param {number | undefined} id */
  const title = id => all.find(tab => tab.id === id)?.title || 'New tab';

  Object.assign(find('#status'), { textContent: STATUS[status], className: status });
  for (const name of Object.keys(STATUS)) find(`#${name}`).hidden = name !== status;
  find('#problem').textContent = problem;
  find('#stop-all').hidden = status !== 'connected';
  find('#resume').hidden = status !== 'stopped';

  /** @type {keyof typeof HINTS} */
  let use = isWeb(current?.url ?? '') ? 'free' : 'closed';
  if (offered.some(id => id === current?.id)) use = 'offered';
  if (leases.some(lease => lease.tabs.some(tab => tab.id === current?.id))) use = 'leased';
  label(find('#title'), title(current?.id));
  find('#hint').textContent = HINTS[use];
  find('#share').hidden = use !== 'free';
  bind(find('#share'), 'share', current?.id);

  find('#offers').hidden = offered.length === 0;
  show(find('#offered'), '#offer', offered.map(id => ({ id })), (row, { id }) => {
    label(find('.text', row), title(id));
    bind(find('button', row), 'unshare', id);
  });

  find('#no-leases').hidden = leases.length > 0;
  show(find('#leases'), '#lease', leases, (card, lease) => {
    label(find('.text', card), lease.name);
    bind(find('button', card), 'stopLease', lease.id);
    show(find('ul', card), '#tab', lease.tabs, (row, tab) => {
      label(find('.text', row), title(tab.id));
      find('.tag', row).hidden = !tab.shared;
    });
  });
}

bind(find('#stop-all'), 'stopAll');
bind(find('#resume'), 'resume');
worker.onMessage.addListener(render);
worker.onDisconnect.addListener(() => location.reload()); // Chrome has stopped the worker, and this starts it again
