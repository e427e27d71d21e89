/* exported keepClipboard */

/**
 * Gives a document the lease's clipboard, or the news of that if it has it.
 * @param {string} channel the name of the broker's binding
 * @param {string} json the content by type: text as it is, and an image in base64
 */
function keepClipboard(channel, json) {
  const scope = /** @type {Record<string, any>} */ (globalThis);
  const news = { json, send: scope[channel], unsent: false };
  if (news.send) delete scope[channel];
  if (!performance.dispatchEvent(new CustomEvent(channel, { detail: news, cancelable: true }))) return;
  performance.addEventListener(channel, event => {
    const { json, send = news.send } = /** @type {CustomEvent} */ (event).detail;
    Object.assign(news, { json, send });
    event.preventDefault();
  });

  // A new document gets the binding a moment after its start.
  if (!news.send) {
    Object.defineProperty(scope, channel, {
      configurable: true,
      set(send) {
        delete scope[channel];
        news.send = send;
        if (news.unsent) send(news.json);
      },
    });
  }

  const { parse, stringify } = JSON;
  /** @returns {[string, string][]} */
  const read = () => Object.entries(parse(news.json));
  /** @param {Record<string, string>} content */
  const write = content => {
    news.json = stringify(content);
    news.unsent = !news.send;
    news.send?.(news.json);
  };
  /** @param {string} type */
  const isImage = type => type === 'image/png';
  /** @type {(type: string, data: string) => BlobPart} */
  const bytes = (type, data) => isImage(type) ? Uint8Array.from(atob(data), char => char.charCodeAt(0)) : data;
  /** @type {(object: object, key: string, value: unknown) => void} */
  const shadow = (object, key, value) => Object.defineProperty(object, key, { value, configurable: true });

  if (scope.Clipboard) {
    const api = scope.Clipboard.prototype;
    const { readText, writeText } = api;
    /** @type {(name: string, run: (self: unknown, argument: any) => Promise<unknown>) => void} */
    const replace = (name, run) => {
      api[name] = new Proxy(api[name], { apply: (_, self, [argument]) => run(self, argument) });
    };
    // The browser's own calls, with nothing in them, decide about permission and focus.
    replace('writeText', (self, text) => writeText.call(self, '').then(() => write({ 'text/plain': `${text}` })));
    replace('readText', self => readText.call(self).then(() => new Map(read()).get('text/plain') ?? ''));
    replace('read', self => readText.call(self).then(() => {
      const blobs = read().filter(([type]) => ClipboardItem.supports(type)).map(([type, data]) => [type, new Blob([bytes(type, data)], { type })]);
      return blobs.length ? [new ClipboardItem(Object.fromEntries(blobs))] : [];
    }));
    replace('write', async (self, [item]) => {
      await writeText.call(self, '');
      /** @type {Record<string, string>} */
      const content = {};
      for (const type of item?.types ?? []) {
        if (!ClipboardItem.supports(type)) throw new DOMException(`Type ${type} not supported on write.`, 'NotAllowedError');
        const blob = await item.getType(type);
        content[type] = isImage(type) ? btoa(Array.from(new Uint8Array(await blob.arrayBuffer()), byte => String.fromCharCode(byte)).join('')) : await blob.text();
      }
      write(content);
    });
  }

  /**
   * Calls finish after the page's own listeners, where the browser would act.
   * @param {Event} event
   * @param {() => void} finish
   */
  function afterListeners(event, finish) {
    const listening = new AbortController();
    const last = () => {
      if (!listening.signal.aborted) finish();
      listening.abort();
    };
    for (const node of event.composedPath()) {
      for (const capture of [true, false]) {
        node.addEventListener(event.type, () => (event.cancelBubble || (node === window && !capture)) && last(), { capture, signal: listening.signal });
      }
    }
    const stop = event.stopImmediatePropagation;
    shadow(event, 'stopImmediatePropagation', () => {
      stop.call(event);
      queueMicrotask(last);
    });
    setTimeout(last);
  }

  /** @type {string | undefined} the inputType of the edit that is under way */
  let editing;
  const { execCommand } = Document.prototype;
  /** @type {(target: EventTarget, inputType: string, command: string, data?: string, dataTransfer?: DataTransfer) => void} */
  const edit = (target, inputType, command, data, dataTransfer) => {
    const field = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
    if (field ? target.readOnly || target.disabled : !(/** @type {HTMLElement} */ (target).isContentEditable)) return;
    const selection = getSelection();
    const targetRanges = !field && selection?.rangeCount ? [new StaticRange(selection.getRangeAt(0))] : [];
    const details = field ? { data } : { dataTransfer, targetRanges };
    if (!target.dispatchEvent(new InputEvent('beforeinput', { inputType, bubbles: true, cancelable: true, composed: true, ...details }))) return;
    editing = inputType;
    execCommand.call(document, command, false, data);
    editing = undefined;
  };

  /** @param {EventTarget} target @returns {Record<string, string>} */
  function selected(target) {
    const selection = getSelection();
    const text = selection?.toString() ?? '';
    if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) return text ? { 'text/plain': text } : {};
    if (!selection || selection.isCollapsed) return {};
    const range = selection.getRangeAt(0);
    const box = document.implementation.createHTMLDocument().body;
    box.append(range.cloneContents());
    // The formatting around a selection goes with it.
    for (let around = /** @type {Node | null} */ (range.commonAncestorContainer); around; around = around.parentNode) {
      if (!/^(A|B|I|U|S|EM|STRONG|CODE|SPAN|SUB|SUP|#text)$/.test(around.nodeName)) break;
      if (around instanceof Element) {
        const copy = /** @type {Element} */ (around.cloneNode());
        copy.append(...box.childNodes);
        box.append(copy);
      }
    }
    return { 'text/plain': text, 'text/html': box.innerHTML };
  }

  /** @param {ClipboardEvent} event */
  function onCopy(event) {
    const [target] = event.composedPath();
    const data = new DataTransfer();
    shadow(event, 'clipboardData', data);
    afterListeners(event, () => {
      const content = event.defaultPrevented ? Object.fromEntries(data.types.map(type => [type, data.getData(type)])) : selected(target);
      if (Object.keys(content).length) write(content);
      if (event.defaultPrevented) return;
      event.preventDefault();
      if (event.type === 'cut' && Object.keys(content).length) edit(target, 'deleteByCut', 'delete');
    });
  }

  /** @param {ClipboardEvent} event */
  function onPaste(event) {
    const [target] = event.composedPath();
    const data = new DataTransfer();
    for (const [type, value] of read()) {
      if (isImage(type)) data.items.add(new File([bytes(type, value)], 'image.png', { type }));
      else data.setData(type, value);
    }
    shadow(event, 'clipboardData', data);
    afterListeners(event, () => {
      if (event.defaultPrevented) return;
      event.preventDefault();
      const content = new Map(read());
      const image = content.has('image/png') ? `<img src="data:image/png;base64,${content.get('image/png')}">` : undefined;
      const rich = /** @type {HTMLElement} */ (target).isContentEditable && !(target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement);
      const html = rich && !/** @type {Element} */ (target).closest('[contenteditable=plaintext-only]') && (content.get('text/html') ?? image);
      const text = content.get('text/plain');
      if (html) edit(target, 'insertFromPaste', 'insertHTML', html, data);
      else if (text) edit(target, 'insertFromPaste', 'insertText', target instanceof HTMLInputElement ? text.replace(/[\r\n]+$/, '').replace(/\r?\n/g, ' ') : text, data);
    });
  }

  /** @param {Event} event */
  function hear(event) {
    if (!event.isTrusted) return;
    if (event.type === 'input') return editing && shadow(event, 'inputType', editing);
    (event.type === 'paste' ? onPaste : onCopy)(/** @type {ClipboardEvent} */ (event));
  }
  const listen = () => ['copy', 'cut', 'paste', 'input'].forEach(type => addEventListener(type, hear, true));
  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() drops all listeners
}
