// The live picture of a lease, and the way back for a person's input.
import { Refusal, ask, explain, lines, request } from './api.js';
import { el, pause, refill } from './dom.js';
import { captureInput } from './input.js';

/** @import {Input} from './input.js' */

/**
 * @param {string} id the lease's
 * @param {AbortSignal} signal
 * @param {{changed: () => void, failed: (error: unknown) => void, left: () => void}} tell
 */
export function liveScreen(id, signal, tell) {
  const picture = el('img', { alt: 'Live view of the page', hidden: true, draggable: false });
  const keys = el('textarea', { className: 'unseen', hidden: true, ariaLabel: 'Keyboard of the page. Escape leaves it.', autocapitalize: 'off' });
  const note = el('p', 'muted', 'Connecting…');
  const node = el('div', 'screen', picture, note, keys);
  /** @type {Input[]} */
  let unsent = [];
  let sending = Promise.resolve();
  let viewer = '';

  const screen = {
    node,
    page: '',
    pinned: '',
    driving: false,
    connected: () => viewer !== '',
    /** @param {string} page or none, to follow the active one */
    async show(page) {
      await command({ action: 'show', page });
      screen.pinned = page;
      tell.changed();
    },
    async takeOver() {
      await command({ action: 'take-over' });
      drive(true);
      keys.focus({ preventScroll: true });
    },
    async handBack() {
      await sending;
      await command({ action: 'hand-back' });
      drive(false);
    },
  };

  /** @param {object} body */
  const command = body => ask(['leases', id, 'view'], { body: { viewer, ...body } });

  /** @param {boolean} driving */
  function drive(driving) {
    screen.driving = driving;
    keys.hidden = !driving;
    node.classList.toggle('driving', driving);
    tell.changed();
  }

  /** @param {Input} input goes after the request that is under way, with whatever else comes meanwhile */
  function send(input) {
    if (!unsent.length) {
      sending = sending.then(() => {
        const inputs = unsent;
        unsent = [];
        return command({ action: 'input', inputs });
      }).catch(tell.failed);
    }
    if (input.type === 'mousemove' && unsent.at(-1)?.type === 'mousemove') unsent.pop();
    unsent.push(input);
  }

  /** @param {AbortSignal} until */
  async function follow(until) {
    for await (const news of lines(await request(['leases', id, 'view'], { signal: until }))) {
      const changed = viewer !== news.viewer || screen.page !== news.page;
      if (news.jpeg) picture.src = `data:image/jpeg;base64,${news.jpeg}`;
      if (news.jpeg || changed) picture.hidden = !news.jpeg;
      refill(note, picture.hidden && (news.page ? 'Waiting for the page to draw…' : 'No page is open.'));
      ({ viewer, page: screen.page } = news);
      if (changed) tell.changed();
    }
  }

  // A view that nobody sees would cost the browser time. One that drives stays, since its person may be fetching a code.
  async function stayConnected() {
    for (; !signal.aborted; await pause(1000, signal)) {
      if (document.hidden) continue;
      const over = new AbortController();
      document.addEventListener('visibilitychange', () => screen.driving || over.abort(), { signal: over.signal });
      await follow(AbortSignal.any([signal, over.signal])).catch(error => error instanceof Refusal && refill(note, explain(error)));
      over.abort();
      viewer = screen.pinned = '';
      drive(false);
    }
  }

  captureInput(picture, keys, { active: () => screen.driving, send, leave: tell.left });
  stayConnected();
  return screen;
}
