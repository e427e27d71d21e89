/* exported keepClipboard */

/**
 * Gives a document the lease's clipboard, or the news of that if it has it. Since clients count a page's listeners, it
 * listens only while an input or a call that may use the clipboard is under way.
 * @param {string} channel the name of the broker's binding
 * @param {string} json the content by type: text as it is, and an image in base64
 * @param {'' | 'keys' | 'middle'} input what is under way
 */
function keepClipboard(channel, json, input) {
  const scope = /** @type {Record<string, any>} */ (globalThis);
  const news = { json, input, send: scope[channel], unsent: false };
  if (news.send) delete scope[channel];

  /**
   * @param {object} holder
   * @param {string} name of a method or a getter
   * @param {(original: () => any, self: any, args: any[]) => unknown} run
   * @returns {() => void} what undoes it
   */
  function wrap(holder, name, run) {
    const before = Object.getOwnPropertyDescriptor(holder, name) ?? {};
    const part = before.get ? 'get' : 'value';
    const wrapper = new Proxy(before[part], { apply: (original, self, args) => run(() => Reflect.apply(original, self, args), self, args) });
    Reflect.defineProperty(holder, name, { [part]: wrapper });
    return () => void Reflect.defineProperty(holder, name, before);
  }

  // A later run of this script finds the first by a method that does nothing.
  const carrier = 'releaseEvents';
  if (Reflect.apply(Document.prototype[carrier], document, [channel, news])) return;
  wrap(Document.prototype, carrier, (original, _, [name, latest]) => {
    if (name !== channel) return original();
    Object.assign(news, { json: latest.json, send: latest.send ?? news.send });
    expect(latest.input);
    return true;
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
    const replace = (name, run) => wrap(api, name, (_, self, [argument]) => run(self, argument));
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

  /** @type {WeakMap<Event, {data: DataTransfer, last: () => void}>} */
  const adopted = new WeakMap();

  /**
   * Gives an event the lease's content, and acts after the page's own listeners, where the browser would.
   * @param {Event} event
   */
  function adopt(event) {
    if (adopted.has(event) || !event.isTrusted || !(event instanceof ClipboardEvent) || !event.eventPhase) return adopted.get(event);
    const path = event.composedPath();
    const data = new DataTransfer();
    const finish = (event.type === 'paste' ? beginPaste : beginCopy)(event, /** @type {HTMLElement} */ (path[0]), data);
    const listening = new AbortController();
    const last = () => {
      if (listening.signal.aborted) return;
      listening.abort();
      finish();
    };
    for (const node of path) {
      for (const capture of [true, false]) {
        node.addEventListener(event.type, () => (event.cancelBubble || (node === window && !capture)) && last(), { capture, signal: listening.signal });
      }
    }
    shadow(event, 'clipboardData', data);
    adopted.set(event, { data, last });
    return adopted.get(event);
  }

  /** @type {{inputType: string, data: string | null} | undefined} the edit that is under way */
  let editing;
  const { execCommand } = Document.prototype;
  /** @param {unknown} node */
  const isField = node => node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;
  /** @type {(target: HTMLElement, inputType: string, act: () => void, text?: string, dataTransfer?: DataTransfer) => void} */
  const edit = (target, inputType, act, text, dataTransfer) => {
    const field = isField(target);
    if (field ? target.readOnly || target.disabled : !target.isContentEditable) return;
    const selection = getSelection();
    const targetRanges = !field && selection?.rangeCount ? [new StaticRange(selection.getRangeAt(0))] : [];
    const data = field && text || null;
    const details = field ? { data } : { dataTransfer, targetRanges };
    if (!target.dispatchEvent(new InputEvent('beforeinput', { inputType, bubbles: true, cancelable: true, composed: true, ...details }))) return;
    editing = { inputType, data };
    try {
      act();
    } finally {
      editing = undefined;
    }
  };

  /** @param {EventTarget | null} target @returns {Record<string, string>} */
  function selected(target) {
    const selection = getSelection();
    const text = selection?.toString() ?? '';
    if (isField(target)) return text && target.type !== 'password' ? { 'text/plain': text } : {};
    if (!selection || selection.isCollapsed) return {};
    const range = selection.getRangeAt(0);
    const box = document.implementation.createHTMLDocument().body;
    box.append(range.cloneContents());
    // The formatting around a selection goes with it, and so does a block that gives it its structure.
    for (let around = /** @type {Node | null} */ (range.commonAncestorContainer); around; around = around.parentNode) {
      if (!(around instanceof Element)) continue;
      const name = around.localName;
      const goesOn = /^(a|b|i|u|s|em|strong|code|span|sub|sup|tr|tbody|thead|tfoot)$/.test(name) || name === 'li' && around.textContent === `${range}`;
      if (!goesOn && !/^(ul|ol|table|pre|h[1-5])$/.test(name)) break;
      const copy = /** @type {Element} */ (around.cloneNode());
      copy.removeAttribute('contenteditable');
      copy.append(...box.childNodes);
      box.append(copy);
      if (!goesOn) break;
    }
    return { 'text/plain': text, 'text/html': box.innerHTML };
  }

  /** @typedef {(event: ClipboardEvent, target: HTMLElement, data: DataTransfer) => () => void} Begin returns the default action */

  /** @type {Begin} */
  const beginCopy = (event, target, data) => () => {
    const content = event.defaultPrevented ? Object.fromEntries(data.types.map(type => [type, data.getData(type)])) : selected(target);
    if (Object.keys(content).length) write(content);
    if (event.defaultPrevented) return;
    event.preventDefault();
    if (event.type === 'cut' && Object.keys(content).length) edit(target, 'deleteByCut', () => execCommand.call(document, 'delete'));
  };

  /**
   * insertText would make an edit of each line.
   * @param {HTMLElement} target
   * @param {string} text
   */
  function insertLines(target, text) {
    const lines = text.replace(/[&<]/g, char => `&#${char.charCodeAt(0)};`).split(/\r?\n/);
    const plain = isField(target) || /^pre/.test(getComputedStyle(target).whiteSpace);
    const asItIs = lines.join('\n').replace(/\n$/, '\n\n'); // since the last is dropped
    const html = plain ? `<span style="white-space: pre">${asItIs}</span>` : lines.map(line => `<div>${line || '<br>'}</div>`).join('');
    try {
      if (lines.length > 1) return execCommand.call(document, 'insertHTML', false, html);
    } catch {
      // The page demands Trusted Types.
    }
    return execCommand.call(document, 'insertText', false, text);
  }

  /** @type {Record<string, string>} what a middle click pastes: the selection that the document last had before one */
  let primary = {};

  /** @type {Begin} */
  const beginPaste = (event, target, data) => {
    const content = new Map(news.input === 'middle' ? Object.entries(primary) : read());
    for (const [type, value] of content) {
      if (isImage(type)) data.items.add(new File([bytes(type, value)], 'image.png', { type }));
      else data.setData(type, value);
    }
    return () => {
      if (event.defaultPrevented) return;
      event.preventDefault();
      const image = content.has('image/png') ? `<img src="data:image/png;base64,${content.get('image/png')}">` : undefined;
      const html = !isField(target) && !target.closest('[contenteditable=plaintext-only]') && (content.get('text/html') ?? image);
      const text = content.get('text/plain') ?? '';
      const inserted = target instanceof HTMLInputElement ? text.replace(/[\r\n]+$/, '').replace(/\r?\n/g, ' ') : text;
      const act = () => html ? execCommand.call(document, 'insertHTML', false, html) : insertLines(target, inserted);
      if (html || text) edit(target, 'insertFromPaste', act, text, data);
    };
  };

  /** @returns {() => void} what stops it */
  function listen() {
    const listening = new AbortController();
    for (const type of ['copy', 'cut', 'paste']) {
      addEventListener(type, event => {
        const last = adopt(event)?.last;
        if (event.cancelBubble) last?.();
      }, { capture: true, signal: listening.signal });
    }
    const undo = [
      () => listening.abort(),
      // The page's own listeners on the window may come first.
      wrap(ClipboardEvent.prototype, 'clipboardData', (original, event) => adopt(event)?.data ?? original()),
      wrap(Event.prototype, 'stopImmediatePropagation', (original, event) => {
        const last = adopt(event)?.last;
        if (last) Promise.resolve().then(last);
        return original();
      }),
      ...(/** @type {const} */ (['inputType', 'data'])).map(name => wrap(InputEvent.prototype, name, (original, event) => {
        if (!editing || !event.isTrusted) return original();
        shadow(event, name, editing[name]);
        return editing[name];
      })),
    ];
    return () => undo.forEach(step => step());
  }

  /** @type {(() => void) | undefined} */
  let stop;
  /** @param {typeof input} latest */
  function expect(latest) {
    stop?.();
    stop = latest ? listen() : undefined;
    news.input = latest;
    const selection = latest === 'middle' ? selected(document.activeElement) : {};
    if (Object.keys(selection).length) primary = selection;
  }
  expect(input);

  wrap(Document.prototype, 'execCommand', (original, _, [command]) => {
    if (!/^(copy|cut|paste)/i.test(command)) return original();
    const done = listen();
    try {
      return original();
    } finally {
      done();
    }
  });
}
