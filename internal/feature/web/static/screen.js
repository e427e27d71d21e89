// The live picture of a lease, and the way back for a person's input.
import { Refusal, ask, explain, lines, request } from './api.js';
import { el, fill, refill } from './dom.js';
import { captureInput } from './input.js';
import { pause } from './retry.js';
import { notLive } from './words.js';

/**
 * @import {Input} from './input.js'
 * @import {problemLine} from './retry.js'
 * @typedef {{type: string, message: string, defaultPrompt: string}} Dialog
 * @typedef {{viewer: string, page: string, pinned: boolean, driving: boolean, dialog?: Dialog, jpeg?: string}} News
 */

/** The broker speaks every 2 seconds, so a stream that is silent for this long is broken. */
const silence = 8000;

/**
 * Stands in for a dialog of the page's, which is not in the picture.
 * @param {Dialog} dialog
 * @param {((accept: boolean, text: string) => void) | undefined} answer unless the person only looks
 */
function dialogForm({ type, message, defaultPrompt }, answer) {
  const leaving = type === 'beforeunload';
  const text = el('input', { value: defaultPrompt, ariaLabel: 'Answer' });
  const form = el('form', { className: 'panel asking', role: 'alertdialog', ariaLabel: 'The page asks' },
    el('h3', {}, leaving ? 'Leave this page?' : 'The page says'), el('bdi', {}, leaving ? 'Changes may not be saved.' : message));
  if (!answer) return fill(form, ...form.children, el('p', 'muted', 'Take over to answer.'));
  form.onsubmit = event => {
    event.preventDefault();
    answer(true, text.value);
  };
  return fill(form, ...form.children, type === 'prompt' && text, el('div', 'actions',
    type !== 'alert' && el('button', { type: 'button', onclick: () => answer(false, '') }, 'Cancel'), el('button', 'solid', leaving ? 'Leave' : 'OK')));
}

/**
 * @param {string} id the lease's
 * @param {AbortSignal} signal
 * @param {{changed: () => void, problem: ReturnType<typeof problemLine>, left: () => void}} tell
 */
export function liveScreen(id, signal, tell) {
  const picture = el('img', { alt: 'Live view of the page', hidden: true, draggable: false });
  const keys = el('textarea', { className: 'unseen', hidden: true, ariaLabel: 'Keyboard of the page. Escape leaves it.', autocapitalize: 'off' });
  const [note, veil, asking] = [el('p', 'muted', 'Connecting…'), el('p', { className: 'veil', role: 'status' }), el('div', 'veil')];
  const node = el('div', 'screen', picture, note, veil, asking, keys);
  /** @type {Input[]} */
  let unsent = [];
  /** @type {Promise<unknown>} */
  let sending = Promise.resolve();
  let [pageProblem, streamProblem] = ['', ''];

  const screen = {
    node,
    /** @type {News} What the broker said last. */
    now: { viewer: '', page: '', pinned: false, driving: false },
    connected: false,
    /** @param {string} page or none, to follow the active one */
    show: page => command({ action: 'show', page }),
    takeOver: () => command({ action: 'take-over' }),
    handBack: () => sending.then(() => command({ action: 'hand-back' })),
    /** @param {string} problem why the page's picture is not live, or none */
    doubt(problem) {
      pageProblem = problem.endsWith('a dialog holds it') ? '' : problem; // the stream tells sooner when that closes
      drawVeil();
    },
  };

  /** @param {object} body */
  const command = body => ask(['leases', id, 'view'], { body: { viewer: screen.now.viewer, ...body } });

  const drawVeil = () => refill(veil, streamProblem || !screen.now.dialog && pageProblem && notLive(pageProblem));

  /** @param {Input} input goes after the request that is under way, with whatever else comes meanwhile */
  function send(input) {
    if (!unsent.length) {
      sending = sending.then(() => {
        const inputs = unsent;
        unsent = [];
        return tell.problem.attempt(() => command({ action: 'input', inputs }));
      });
    }
    if (input.type === 'mousemove' && unsent.at(-1)?.type === 'mousemove') unsent.pop();
    unsent.push(input);
  }

  /** @type {(accept: boolean, text: string) => void} */
  const answer = (accept, text) => tell.problem.attempt(() => command({ action: 'answer', accept, text }));

  /** @param {News} news */
  function hear({ jpeg, ...now }) {
    const before = screen.now;
    if (jpeg) picture.src = `data:image/jpeg;base64,${jpeg}`;
    if (jpeg || now.page !== before.page) picture.hidden = !jpeg;
    refill(note, picture.hidden && (now.page ? 'Waiting for the page to draw…' : 'No page is open.'));
    if (screen.connected && JSON.stringify(now) === JSON.stringify(before)) return;

    if (before.driving && before.viewer !== now.viewer) tell.problem.say('You were away too long, and have lost mouse and keyboard.');
    [screen.now, screen.connected, streamProblem] = [now, true, ''];
    keys.hidden = !now.driving;
    node.classList.toggle('driving', now.driving);
    tell.changed();
    if (now.driving === before.driving && JSON.stringify(now.dialog) === JSON.stringify(before.dialog)) return;
    fill(asking, now.dialog && dialogForm(now.dialog, now.driving ? answer : undefined));
    if (now.driving) (/** @type {HTMLElement | null} */ (asking.querySelector('input, .solid')) ?? keys).focus({ preventScroll: true });
  }

  /** Follows one stream to its end. A view that nobody sees would cost the browser time, but a driver may be fetching a code. */
  async function follow() {
    const over = new AbortController();
    const end = () => over.abort();
    document.addEventListener('visibilitychange', () => screen.now.driving || end(), { signal: over.signal });
    let watchdog = setTimeout(end, silence);
    function heard() {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, silence);
    }
    try {
      const stream = await request(['leases', id, 'view'], { query: { viewer: screen.now.viewer }, signal: AbortSignal.any([signal, over.signal]) });
      for await (const news of lines(stream, heard)) hear(news);
    } finally {
      clearTimeout(watchdog);
      end();
    }
  }

  async function stayConnected() {
    for (; !signal.aborted; await pause(1000, signal)) {
      if (document.hidden && !screen.now.driving) continue;
      const refusal = await follow().catch(error => error instanceof Refusal && explain(error));
      [screen.connected, streamProblem] = [false, `Not live: ${refusal || 'connecting again…'}`];
      tell.changed();
    }
  }

  // The broker keeps a driver's place through a broken stream, so one who goes must say so.
  function leave() {
    const { viewer, driving } = screen.now;
    screen.now.driving = false;
    if (driving) request(['leases', id, 'view'], { body: { viewer, action: 'leave' }, keepalive: true }).catch(() => {});
  }
  signal.addEventListener('abort', leave);
  addEventListener('pagehide', leave, { signal });

  captureInput(picture, keys, { active: () => screen.now.driving, send, leave: tell.left });
  stayConnected();
  return screen;
}
