// What leases have left: the list, and one lease's files.
import { Refusal, ask, explain, request } from './api.js';
import { confirmed, el, facts, fill, keyed, refill, repeat, table } from './dom.js';
import { chips, linkTo, nameOf, outcome, size, span } from './words.js';

/** @import {Evidence, View} from './api.js' */

/** How much of a log's end is shown. */
const shownBytes = 200_000;

/**
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function evidenceList(signal) {
  const [body, more] = [el('tbody'), el('p', 'muted')];
  const list = el('div', { className: 'panel list', hidden: true }, table(['Lease', 'Outcome', 'Ended', 'Lasted', 'Labels', 'Size'], body));
  const empty = el('div', { className: 'panel empty', hidden: true }, el('h3', {}, 'No evidence yet'),
    el('p', 'muted', 'A lease that asks for it leaves its console, its requests and its last screenshots here when it fails:'),
    el('code', 'command', 'brokerctl run --evidence on-failure -- npx playwright test'));
  const show = keyed(body, evidence => evidence.id, (/** @type {Evidence} */ { id, tenant, labels, startTime, endTime, files }) => {
    const [how, when] = [el('td'), el('td', { title: new Date(endTime).toLocaleString() })];
    const whose = [tenant !== 'default' && tenant, labels.job && labels.worker, id].filter(Boolean).join(' · ');
    return {
      node: el('tr', {}, el('td', {}, el('a', { className: 'clip', href: linkTo(id) }, el('bdi', {}, nameOf(id, labels))), el('bdi', 'muted clip', whose)),
        how, when, el('td', {}, span(startTime, endTime)), el('td', {}, el('div', 'chips', ...chips(labels))),
        el('td', {}, size(files.reduce((sum, file) => sum + Number(file.sizeBytes), 0)))),
      /** @param {Evidence} evidence */
      update(evidence) {
        refill(how, outcome(evidence));
        refill(when, `${span(endTime)} ago`);
      },
    };
  });
  repeat(3000, signal, async () => {
    const page = await ask(['evidence']);
    empty.hidden = show(page.evidence).length > 0;
    list.hidden = !empty.hidden;
    refill(more, page.nextPageToken && 'These are the newest. brokerctl evidence list shows all.');
  });
  return { node: el('div', {}, el('div', 'heading', el('h1', {}, 'Evidence')), list, empty, more), update() {} };
}

/**
 * @param {Evidence} evidence
 * @param {AbortSignal} signal
 */
function evidenceParts(evidence, signal) {
  const { id, tenant, labels, startTime, endTime, end, files, notes } = evidence;
  const problem = el('p', { className: 'problem', role: 'alert' });
  /** @param {unknown} error */
  const failed = error => refill(problem, explain(error));
  /** @param {string} name */
  const read = async name => (await request(['evidence', id, name], { signal })).blob();
  /** @type {(name: string, type: string) => Promise<string>} A link cannot carry the token. */
  const urlOf = async (name, type) => {
    const url = URL.createObjectURL(new Blob([await read(name)], { type }));
    signal.addEventListener('abort', () => URL.revokeObjectURL(url));
    return url;
  };
  /** @type {(media: HTMLImageElement | HTMLVideoElement, name: string, type: string) => HTMLElement} */
  const figure = (media, name, type) => {
    urlOf(name, type).then(url => { media.src = url; }, failed);
    return el('figure', 'panel', media, el('figcaption', 'muted', name));
  };
  /** @type {(title: string, name: string) => HTMLElement} */
  const log = (title, name) => {
    const text = el('pre', { className: 'log', tabIndex: 0, role: 'group', ariaLabel: title });
    read(name).then(blob => blob.slice(-shownBytes).text()).then(lines => {
      fill(text, lines.replace(/^[\d-]{10}T/gm, '') || 'Nothing was logged.');
      text.scrollTop = text.scrollHeight;
    }, failed);
    return el('section', 'panel', el('h2', {}, `${title} (UTC)`), text);
  };
  /** @param {string} name */
  const download = name => urlOf(name, 'application/octet-stream').then(href => el('a', { href, download: `${id}-${name}` }).click(), failed);
  async function remove() {
    if (!await confirmed('Delete this evidence?', 'Delete', el('p', 'muted', 'Its files go for good.'))) return;
    await ask(['evidence', id], { method: 'DELETE' }).then(() => { location.hash = '#/evidence'; }, failed);
  }

  const names = files.map(file => file.name);
  const media = [
    ...names.filter(name => name.endsWith('.jpg')).sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map(name => figure(el('img', { alt: `Last screenshot, ${name}` }), name, 'image/jpeg')),
    ...names.filter(name => name.endsWith('.webm')).map(name => figure(el('video', { controls: true, muted: true }), name, 'video/webm')),
  ];
  return [
    el('div', 'heading', el('h1', 'clip', el('bdi', {}, nameOf(id, labels))), outcome(evidence),
      el('div', 'actions', el('button', { className: 'danger', onclick: remove }, 'Delete evidence'))),
    problem,
    ...notes.map(note => el('p', 'alert warn', note)),
    el('div', 'split', media.length ? el('div', 'gallery', ...media) : el('div', 'panel empty muted', 'It had no page to take a picture of.'),
      el('section', 'panel', el('h2', {}, 'Lease'), el('dl', {}, ...facts([
        ['Id', el('code', {}, id)], ['Tenant', tenant !== 'default' && tenant], ['Worker', labels.worker], ['Job', labels.job],
        ['Labels', chips(labels).length > 0 && el('div', 'chips', ...chips(labels))],
        ['Ended', new Date(endTime).toLocaleString()], ['Lasted', span(startTime, endTime)], ['Cause', end.message],
      ])), el('h2', {}, 'Files'), el('ul', 'rows files', ...files.map(({ name, sizeBytes }) => el('li', {},
        el('button', { className: 'link', ariaLabel: `Download ${name}`, onclick: () => download(name) }, name),
        el('span', 'figure', size(Number(sizeBytes)))))))),
    el('div', 'halves', log('Console', 'console.log'), log('Events', 'events.log')),
  ];
}

/**
 * @param {string} id of a lease that does not run
 * @param {AbortSignal} signal
 */
export function evidenceView(id, signal) {
  const node = el('div', {}, el('p', 'empty muted', 'Looking for evidence…'));
  const found = new AbortController();
  // Another replica may still be writing it.
  repeat(3000, AbortSignal.any([signal, found.signal]), () => ask(['evidence', id]).then(({ evidence }) => {
    found.abort();
    fill(node, ...evidenceParts(evidence, signal));
  }, error => refill(node, el('div', 'panel empty', el('h1', {}, error instanceof Refusal ? 'This lease is not running' : 'No answer'),
    el('p', 'muted sentence', explain(error)), el('a', { className: 'button', href: '#/' }, 'Back to the leases')))));
  return node;
}
