// Runs in the hidden page, and in the frame by which that reaches a partitioned localStorage.

/** @typedef {{name: string, value: string}} Item */
/** @typedef {{items?: Item[], error?: string}} Outcome */

/**
 * Adds items to this document's localStorage, or without any, reads it.
 * @param {Item[] | null} items
 * @returns {Outcome}
 */
function here(items) {
  try {
    items?.forEach(({ name, value }) => localStorage.setItem(name, value));
    const names = items ? [] : Array.from({ length: localStorage.length }, (_, i) => localStorage.key(i) ?? '');
    return { items: names.map(name => ({ name, value: localStorage.getItem(name) ?? '' })) };
  } catch (error) {
    const { name } = /** @type {Error} */ (error); // its message would quote the item
    // A browser that blocks third-party storage gives the site's own frames none either.
    return name === 'SecurityError' && parent !== window ? { items: [] } : { error: name };
  }
}

/**
 * Is `here` for an area: this document's, or that of a frame which it opens for the purpose.
 * @param {{origin: string, partitionKey?: string}} area
 * @param {Item[] | null} items
 * @returns {Outcome | Promise<Outcome>}
 */
function visit({ origin, partitionKey }, items) {
  if (!partitionKey) {
    return here(items);
  }
  const frame = document.createElement('iframe');
  frame.src = origin;
  frame.onload = () => frame.contentWindow?.postMessage(items, '*');
  (document.documentElement ?? document).append(frame);
  return new Promise(resolve => addEventListener('message', ({ data }) => resolve(data)));
}

if (parent !== window) {
  addEventListener('message', ({ data }) => parent.postMessage(here(data), '*'));
}
Object.assign(globalThis, { visit });
