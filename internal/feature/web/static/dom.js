// Builds the page from elements and text nodes. No string is ever read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or only its classes
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, typeof properties === 'string' ? { className: properties } : properties);
  return fill(node, ...children);
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return node;
}

/**
 * Is fill for what is drawn again and again. It leaves what is the same, and with that the focus and the selection.
 * @param {Element} node
 * @param {Child[]} children
 */
export function refill(node, ...children) {
  const fresh = fill(/** @type {Element} */ (node.cloneNode()), ...children);
  if (!fresh.isEqualNode(node)) node.replaceChildren(...fresh.childNodes);
}

/** @param {string} selector of an element in index.html */
export const part = selector => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Keeps one child of parent for each item, in their order, and keeps it for as long as the item's key stays.
 * @template Item
 * @template {{node: Element, update: (item: Item) => void}} Row
 * @param {Element} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Row} make
 * @returns {(items: Item[]) => Row[]}
 */
export function keyed(parent, keyOf, make) {
  /** @type {Map<string, Row>} */
  let rows = new Map();
  return items => {
    const before = rows;
    rows = new Map(items.map(item => [keyOf(item), before.get(keyOf(item)) ?? make(item)]));
    for (const [key, row] of before) if (!rows.has(key)) row.node.remove();
    for (const item of items) rows.get(keyOf(item))?.update(item);
    [...rows.values()].forEach((row, i) => {
      if (parent.children[i] !== row.node) parent.insertBefore(row.node, parent.children[i] ?? null);
    });
    return [...rows.values()];
  };
}

/**
 * @param {string[]} headings
 * @param {HTMLTableSectionElement} body
 */
export const table = (headings, body) =>
  el('table', {}, el('thead', {}, el('tr', {}, ...headings.map(text => el('th', { scope: 'col' }, text)))), body);

/** @param {[string, Child][]} pairs those without a value are left out */
export const facts = pairs => pairs.flatMap(([name, value]) => value ? [el('dt', {}, name), el('dd', {}, value)] : []);

/**
 * @param {string} tone
 * @param {string} text
 */
export const pill = (tone, text) => el('span', `pill ${tone}`, text);

/**
 * Asks before something that cannot be undone.
 * @param {AbortSignal} signal withdraws the question, which must not outlive the view that it is about
 * @param {string} question
 * @param {string} action the button's words
 * @param {Child[]} details
 * @returns {Promise<boolean>}
 */
export function confirmed(signal, question, action, ...details) {
  const cancel = el('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Cancel');
  /** @type {HTMLDialogElement} */
  const dialog = el('dialog', { ariaLabel: question }, el('form', { method: 'dialog' }, el('h2', {}, question), ...details,
    el('div', 'actions', cancel, el('button', { className: 'danger solid', value: 'yes' }, action))));
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener('abort', () => dialog.close());
  return new Promise(resolve => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes' && !signal.aborted);
  }));
}
