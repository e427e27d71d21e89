// Runs first in every document of a recorded lease, and tells the broker what password fields have held.
// It leaves nothing that the page can see.
(() => {
  const scope = /** @type {Record<string, any>} */ (globalThis);
  /** @type {((payload: string) => void) | undefined} */
  const tell = scope.__browserBrokerPassword;
  delete scope.__browserBrokerPassword;
  if (!tell) return;
  const { stringify } = JSON;

  /**
   * A field stays secret when a "show password" button changes its type.
   * @type {WeakMap<Element, {value: string, typing: boolean, shrunk: boolean}>}
   */
  const fields = new WeakMap();

  /**
   * @param {EventTarget} field
   * @param {boolean} typing The value may be only a step to the password.
   */
  function note(field, typing) {
    if (!(field instanceof HTMLInputElement)) return;
    if (field.type !== 'password' && !fields.has(field) && !/-password\b/.test(field.autocomplete)) return;
    const { value } = field;
    const last = fields.get(field) ?? { value: '', typing: false, shrunk: false };
    if (value === last.value) {
      fields.set(field, { ...last, typing: last.typing && typing });
      return;
    }
    const shrunk = last.value.startsWith(value);
    const wasStep = last.typing && (value.startsWith(last.value) || shrunk && last.shrunk);
    fields.set(field, { value, typing, shrunk });
    tell?.(stringify([wasStep ? last.value : '', value]));
  }

  /** @param {Event} event */
  function hear(event) {
    note(event.composedPath()[0], event.type === 'input');
    // A script may have filled a field without an event.
    if (event.type === 'click' || event.type === 'submit') {
      document.querySelectorAll('input[type=password]').forEach(field => note(field, false));
    }
  }

  const listen = () => ['input', 'change', 'focusin', 'click', 'submit'].forEach(type => addEventListener(type, hear, true));
  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() removes listeners
})();
