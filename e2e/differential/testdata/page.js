// Usage: page.js TOPIC. Reports what a page and its client see of what a shared browser has to imitate.
const fs = require('fs');
const kit = require('./kit');

const { site, other } = kit;
const disk = process.env.DISK;
const write = (name, content) => {
  fs.mkdirSync(require('path').dirname(`${disk}/${name}`), { recursive: true });
  fs.writeFileSync(`${disk}/${name}`, content);
  fs.utimesSync(`${disk}/${name}`, 1, 1);
  return `file://${disk}/${encodeURI(name)}`;
};
const allowFiles = use => Object.assign(use, { flags: ['--allow-file-access-from-files'] });

const files = {
  async 'one file, chosen twice'(page) {
    await page.setContent('<input type=file onchange="window.changes = (window.changes ?? 0) + 1">');
    write('twice.txt', 'same');
    for (let i = 0; i < 2; i++) await page.setInputFiles('input', `${disk}/twice.txt`);
    return page.evaluate('changes');
  },
  async 'scripts, styles, images and frames'(page) {
    write('a b/é.js', 'document.title = "ran"');
    write('a b/s.css', 'body { color: red }');
    write('i.svg', '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="3"/>');
    write('a b/f.html', 'framed');
    const response = await page.goto(`${write('a b/p.html', '<script src=é.js></script><link rel=stylesheet href=s.css><img src=../i.svg><iframe src=f.html></iframe>')}?q#h`);
    return [response.status(), page.url(), await page.title(), await page.frames()[1].innerText('body'),
      await page.evaluate('[getComputedStyle(document.body).color, document.images[0].naturalWidth, origin]')];
  },
  'a file that is missing': page => page.goto(`file://${disk}/none.html`).catch(kit.firstLine),
  'a listing': Object.assign(async page => {
    write('list/one.txt', '1');
    write('list/sub/two.txt', '2');
    await page.goto(`file://${disk}/list/`);
    const names = (await page.locator('#tbody a').allInnerTexts()).sort();
    await page.click('text=one.txt');
    return [names, await page.innerText('body')];
  }, { full: true }),
  async 'fetch and workers without the flag'(page) {
    await page.goto(write('p.html', ''));
    return page.evaluate(async () => [await fetch('p.html').catch(String), await Promise.try(() => new Worker('p.html')).catch(error => error.name)]);
  },
  'fetch with the flag': allowFiles(async page => {
    write('data.json', '{"a":1}');
    await page.goto(write('p.html', ''));
    return page.evaluate(async () => [await (await fetch('data.json')).json(), await fetch('none').catch(String)]);
  }),
  'a worker with the flag': allowFiles(async page => {
    write('in/more.js', 'self.more = 1');
    write('in/w.js', 'importScripts("more.js"); postMessage([more, location.href])');
    write('in/m.js', 'import "./more.js"; postMessage([more, import.meta.url])');
    await page.goto(write('p.html', ''));
    return page.evaluate(() => Promise.all([new Worker('in/w.js'), new Worker('in/m.js', { type: 'module' }), new Worker('none.js')]
      .map(worker => new Promise(resolve => Object.assign(worker, { onmessage: e => resolve(e.data), onerror: () => resolve('failed') })))));
  }),
  'from a page of the web, without web security': Object.assign(async page => {
    const scripts = [write('in/s.js', 'self.ran = true'), `file://${disk}/in/`];
    const load = sources => Promise.all(sources.map(src => new Promise(resolve => document.head.append(
      Object.assign(document.createElement('script'), { src, onload: () => resolve(self.ran), onerror: () => resolve('failed') })))));
    await page.goto(write('p.html', ''));
    const seen = [await page.evaluate(load, scripts.slice(0, 1))];
    await page.goto(site);
    await page.setContent('<iframe srcdoc=framed></iframe>');
    for (const frame of page.frames()) seen.push(await frame.evaluate(load, scripts));
    return [seen, await page.evaluate(urls => Promise.all(urls.map(url => fetch(url).then(response => response.text(), String))), scripts)];
  }, { flags: ['--disable-web-security'] }),
  async 'a download'(page) {
    write('d.zip', 'zipped');
    await page.goto(write('p.html', '<a href=d.zip>a</a>'));
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('a')]);
    return fs.readFileSync(await download.path(), 'utf8');
  },
  async 'beside browser-level interception'(page) {
    await page.goto(write('p.html', 'first'));
    const session = await page.context().browser().newBrowserCDPSession();
    await session.send('Fetch.enable', { patterns: [{ urlPattern: 'http://none/*' }] });
    await page.goto(write('q.html', 'second'));
    const seen = [await page.innerText('body')];
    await session.send('Fetch.disable');
    await page.goto(write('r.html', 'third'));
    return [...seen, await page.innerText('body')];
  },
  async 'a drop'(page) {
    write('dropped.txt', 'dropped');
    await page.goto(site);
    await page.evaluate(() => void (window.seen = ['dragenter', 'dragover', 'drop'].map(type => new Promise(resolve => addEventListener(type, event => {
      event.preventDefault();
      const { types, items, files } = event.dataTransfer;
      resolve([type, [...types], [...items].map(item => [item.kind, item.type]), [...files].map(file => [file.name, file.size, file.lastModified])]);
    })))));
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files: [`${disk}/dropped.txt`], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop']) await session.send('Input.dispatchDragEvent', { type, x: 50, y: 50, data });
    return page.evaluate('Promise.all(seen)');
  },
};

async function editor(page, url = site) {
  await page.goto(url);
  await page.setContent('<input id=a value="one two"><textarea id=b></textarea><div id=c contenteditable><b>bold</b></div><div id=d contenteditable></div>');
  await page.evaluate(() => {
    window.heard = [];
    for (const type of ['copy', 'cut', 'paste', 'beforeinput', 'input']) {
      addEventListener(type, event => window.heard.push([type, event.target.id, event.inputType, event.clipboardData?.getData('text/plain')]));
    }
  });
}
const press = async (page, selector, ...keys) => {
  for (const key of keys) await page.press(selector, `Control+${key}`);
};

const clipboard = {
  async 'cut and paste by keyboard'(page) {
    await editor(page);
    await press(page, '#a', 'a', 'x');
    await press(page, '#b', 'v', 'v');
    return page.evaluate('[a.value, b.value, heard]');
  },
  async 'formatted text'(page) {
    await editor(page);
    await press(page, '#c', 'a', 'c');
    await press(page, '#d', 'v');
    return page.evaluate('[d.innerText, !!d.querySelector("b")]');
  },
  async 'blocks keep their structure'(page) {
    const pasted = [];
    for (const html of ['<ul><li>a<li>b</ul>', '<ol><li>a</ol>', '<h2>a</h2>', '<table><tr><td>a<td>b</table>', '<p>a<p><a href=/x>b</a>']) {
      await editor(page);
      await page.evaluate(`c.innerHTML = '${html}'`);
      await press(page, '#c', 'a', 'c');
      await press(page, '#d', 'v');
      pasted.push(await page.$$eval('#d *', all => all.map(element => element.tagName).join()));
    }
    return pasted;
  },
  async 'lines are one edit'(page) {
    await editor(page);
    await page.fill('#b', ' a  <b>&\n\nc\n');
    await page.evaluate('heard.length = 0');
    await press(page, '#b', 'a', 'x', 'v');
    await press(page, '#a', 'a', 'v');
    await press(page, '#d', 'v');
    return page.evaluate('[a.value, b.value, d.children.length, heard]');
  },
  async 'a middle click pastes the selection'(page) {
    await editor(page);
    await press(page, '#a', 'a');
    await page.click('#b', { button: 'middle' });
    return page.evaluate('[b.value, heard]');
  },
  async 'a page that listens first and lets nobody else'(page) {
    await editor(page);
    await page.evaluate(() => ['copy', 'paste'].forEach(type => addEventListener(type, event => {
      event.stopImmediatePropagation();
      window.heard.push([type, event.clipboardData.getData('text/plain')]);
    }, true)));
    await press(page, '#a', 'a', 'c');
    await page.press('#b', 'Shift+Insert');
    return page.evaluate('[b.value, heard]');
  },
  async 'execCommand in a frame of another site'(page) {
    await editor(page);
    await page.evaluate(url => new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), { src: url, onload }))), other);
    const frame = page.frames()[1];
    await frame.setContent('<input id=a value=framed><input id=b>');
    const copied = await frame.evaluate('a.select(), document.execCommand("copy")');
    await press(page, '#b', 'v');
    await press(frame, '#b', 'v');
    return [copied, await page.inputValue('#b'), await frame.inputValue('#b')];
  },
  async 'a page has only its own listeners'(page) {
    await editor(page);
    const session = await page.context().newCDPSession(page);
    await press(page, '#a', 'a', 'c', 'v');
    const { result } = await session.send('Runtime.evaluate', { expression: 'window' });
    const { listeners } = await session.send('DOMDebugger.getEventListeners', { objectId: result.objectId });
    return listeners.map(listener => listener.type).sort();
  },
  async 'a document that is not HTML'(page) {
    const errors = [];
    page.on('pageerror', error => errors.push(error.message));
    await page.goto('data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg"><text y="20">drawn</text></svg>');
    await page.keyboard.press('Control+a');
    await page.keyboard.press('Control+c');
    await editor(page);
    await press(page, '#b', 'v');
    return [errors, await page.inputValue('#b')];
  },
  async 'from one context and origin to another'(page) {
    await editor(page);
    await press(page, '#a', 'a', 'c');
    const second = await page.context().browser().newPage();
    await editor(second, other);
    await press(second, '#b', 'v');
    return second.inputValue('#b');
  },
  async 'written as a page starts, and read in a frame of the next'(page) {
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await page.goto(`${site}/writes`);
    await page.evaluate('written');
    const next = await page.context().newPage();
    await next.goto(site);
    await next.setContent('<iframe src=/></iframe>');
    await next.frames()[1].click('#text');
    return next.frames()[1].evaluate('navigator.clipboard.readText().then(text => [text, Object.getOwnPropertyNames(window).length])');
  },
  async 'reading needs the permission'(page) {
    await page.goto(site);
    return page.evaluate('navigator.clipboard.readText().catch(error => error.name)');
  },
  async 'HTML and an image'(page) {
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await page.goto(site);
    return page.evaluate(async () => {
      const canvas = new OffscreenCanvas(3, 2);
      canvas.getContext('2d');
      await navigator.clipboard.write([new ClipboardItem({ 'text/plain': 'plain', 'text/html': '<i>rich</i>', 'image/png': canvas.convertToBlob() })]);
      const [item] = await navigator.clipboard.read();
      return [item.types.toSorted(), await navigator.clipboard.readText(), await (await item.getType('text/html')).text(), (await createImageBitmap(await item.getType('image/png'))).width];
    });
  },
};

const network = {
  async 'errors and addresses'(page) {
    const failed = page.waitForEvent('requestfailed');
    const error = await page.goto('http://localhost:8101/').catch(kit.firstLine);
    const second = await page.context().newPage();
    return [error, (await failed).failure(), await (await second.goto(other)).serverAddr()];
  },
  async 'the addresses in a HAR file'(page) {
    const path = `${disk}/network.har`;
    const context = await page.context().browser().newContext({ recordHar: { path } });
    await (await context.newPage()).goto(other);
    await context.close();
    return JSON.parse(fs.readFileSync(path, 'utf8')).log.entries.map(entry => [entry.request.url, entry.serverIPAddress, entry._serverPort]);
  },
  async 'many WebSockets'(page) {
    await page.goto(site);
    return page.evaluate(async () => {
      const open = [];
      while (open.length < 200) open.push(await new Promise((onmessage, onerror) => Object.assign(new WebSocket('/ws'), { onmessage, onerror })));
      return open.length;
    });
  },
  async "a service worker's script is routed"(page) {
    const seen = [];
    await page.context().route('**/w.js*', route => route.fulfill({ contentType: 'text/javascript', body: 'onmessage = e => e.source.postMessage("routed")' }));
    await page.goto(site);
    for (let n = 0; n < 5; n++) {
      seen.push(await page.evaluate(async scope => {
        (await navigator.serviceWorker.register('/w.js', { scope })).installing.postMessage(0);
        return new Promise(resolve => navigator.serviceWorker.onmessage = event => resolve(event.data));
      }, `/${n}/`));
    }
    return seen;
  },
};

const browser = {
  async 'a trace'(page) {
    await page.context().browser().startTracing(page, { categories: ['blink.user_timing'] });
    await page.goto(site);
    await page.evaluate('performance.mark("own")');
    return JSON.parse(await page.context().browser().stopTracing()).traceEvents.filter(event => event.name === 'own').length;
  },
  "the worker's LANG": Object.assign(page => page.evaluate('[navigator.language, (1e4).toLocaleString()]'), { env: { LANG: 'de_DE.UTF-8', LANGUAGE: '', LC_ALL: '' } }),
  async 'chrome://crash'(page) {
    page.goto('chrome://crash').catch(() => {});
    return Boolean(await page.waitForEvent('crash'));
  },
  'a long screenshot at density 2': Object.assign(async page => {
    await page.setContent('<body style="margin:0;height:20000px">');
    const picture = await page.screenshot({ fullPage: true });
    return [picture.readUInt32BE(16), picture.readUInt32BE(20)];
  }, { options: { deviceScaleFactor: 2 } }),
};

kit.main(async () => {
  await kit.serve({
    '/w.js': 'onmessage = e => e.source.postMessage("served")',
    '/writes': '<script>written = navigator.clipboard.writeText("early")</script>',
  });
  for (const [name, use] of Object.entries({ files, clipboard, network, browser }[process.argv[2]])) {
    const launched = await kit.playwright(use);
    kit.report(name, await use(await (await launched.newContext(use.options)).newPage()));
    await launched.close();
  }
});
