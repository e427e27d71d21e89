// Turns a person's mouse, finger and keyboard into input for a lease's page.

/** @typedef {{type: string} & Record<string, string | number>} Input */

/** @param {MouseEvent | KeyboardEvent} event */
const modifiers = event => +event.altKey | +event.ctrlKey << 1 | +event.metaKey << 2 | +event.shiftKey << 3;

/**
 * @param {HTMLElement} picture
 * @param {HTMLTextAreaElement} keys has the focus meanwhile, since only a field gets pasted and composed text
 * @param {{active: () => boolean, send: (input: Input) => void, leave: () => void}} to
 */
export function captureInput(picture, keys, { active, send, leave }) {
  /** @param {MouseEvent} event */
  function at(event) {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return { x: (event.clientX - left) / width, y: (event.clientY - top) / height, buttons: event.buttons, modifiers: modifiers(event) };
  }
  /** @param {MouseEvent} event */
  function mouse(event) {
    if (!active()) return;
    event.preventDefault();
    if (event.type === 'mousedown') keys.focus({ preventScroll: true });
    send({ type: event.type, ...at(event), button: event.button, clicks: event.detail });
  }
  for (const type of /** @type {const} */ (['mousedown', 'mouseup', 'mousemove'])) picture.addEventListener(type, mouse);
  picture.addEventListener('pointerdown', event => active() && picture.setPointerCapture(event.pointerId)); // a drag may end outside
  picture.addEventListener('contextmenu', event => active() && event.preventDefault());
  picture.addEventListener('wheel', event => {
    if (!active()) return;
    event.preventDefault();
    send({ type: 'wheel', ...at(event), deltaX: event.deltaX, deltaY: event.deltaY });
  }, { passive: false });

  // A tap comes as a click. A finger that moves scrolls what it first touched.
  /** @type {{first: PointerEvent, last: PointerEvent} | undefined} */
  let touch;
  picture.addEventListener('pointerdown', event => {
    touch = event.pointerType === 'touch' && event.isPrimary ? { first: event, last: event } : undefined;
  });
  picture.addEventListener('pointermove', event => {
    if (!active() || event.pointerId !== touch?.first.pointerId) return;
    const [before, now] = [at(touch.last), at(event)];
    send({ type: 'swipe', ...at(touch.first), buttons: 0, deltaX: now.x - before.x, deltaY: now.y - before.y });
    touch.last = event;
  });

  /** @param {KeyboardEvent} event */
  function key(event) {
    const shortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState('AltGraph');
    const pastes = shortcut && event.key.toLowerCase() === 'v' || event.shiftKey && event.key === 'Insert';
    if (pastes || event.isComposing || ['Dead', 'Process', 'Unidentified'].includes(event.key)) return;
    event.preventDefault();
    if (event.key === 'Escape') return leave();
    const character = [...event.key].length === 1 && !shortcut ? event.key : '';
    send({
      type: event.type, key: event.key, code: event.code, keyCode: event.keyCode,
      text: event.type === 'keyup' ? '' : event.key === 'Enter' ? '\r' : character,
      // Option and AltGr have done their work once there is a character, and Command is a Mac's Control.
      modifiers: character ? +event.shiftKey << 3 : modifiers(event) & ~4 | +event.metaKey << 1,
    });
  }
  keys.addEventListener('keydown', key);
  keys.addEventListener('keyup', key);

  function text() {
    if (keys.value) send({ type: 'text', text: keys.value });
    keys.value = '';
  }
  keys.addEventListener('input', event => /** @type {InputEvent} */ (event).isComposing || text());
  keys.addEventListener('compositionend', text);
  keys.addEventListener('paste', event => {
    event.preventDefault();
    const pasted = event.clipboardData?.getData('text/plain');
    if (pasted) send({ type: 'paste', text: pasted });
  });
}
