// Asks again and again, and says so while that fails.
import { explain } from './api.js';
import { el, refill } from './dom.js';

/** How long an error stays that nothing has renewed or put right. */
const errorAge = 10_000;

/**
 * Waits, but no longer than until signal aborts or the tab comes into view.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
export const pause = (ms, signal) => new Promise(resolve => {
  const over = new AbortController();
  const timer = setTimeout(done, ms);
  function done() {
    over.abort();
    clearTimeout(timer);
    resolve(undefined);
  }
  signal.addEventListener('abort', done, { signal: over.signal });
  document.addEventListener('visibilitychange', done, { signal: over.signal });
});

/** A line that tells of the last attempt's failure. */
export function problemLine() {
  const node = el('p', { className: 'problem', role: 'alert' });
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let fading;
  /** @param {string} text */
  function say(text) {
    refill(node, text);
    clearTimeout(fading);
    if (text) fading = setTimeout(say, errorAge, '');
  }
  return {
    node,
    say,
    /**
     * @param {() => Promise<unknown>} action
     * @returns {Promise<boolean>} whether it succeeded
     */
    async attempt(action) {
      try {
        await action();
      } catch (error) {
        say(explain(error));
        return false;
      }
      say('');
      return true;
    },
  };
}

/**
 * Runs step again and again while somebody looks.
 * @param {number} ms between two runs
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} step
 * @returns {HTMLElement} a line that says why it fails, while it does
 */
export function repeat(ms, signal, step) {
  const problem = problemLine();
  (async () => {
    for (; !signal.aborted; await pause(ms, signal)) if (!document.hidden) await problem.attempt(step);
  })();
  return problem.node;
}

/** @type {(signal: AbortSignal, step: () => Promise<unknown>) => HTMLElement} Is repeat, until step has succeeded. */
export function persist(signal, step) {
  const done = new AbortController();
  return repeat(2000, AbortSignal.any([signal, done.signal]), () => step().then(() => done.abort()));
}
