// The files of a lease or a test: screenshots, video, console, requests and events, on one timeline.
import { request } from './api.js';
import { el, fill } from './dom.js';
import { failuresFirst, logPanel, parseHar, parseLog } from './logs.js';
import { persist, problemLine } from './retry.js';
import { timeline } from './timeline.js';
import { size } from './words.js';

/**
 * @import {Evidence} from './api.js'
 * @import {Entry} from './logs.js'
 */

/** @type {{title: string, file: string, parse: (text: string) => Entry[]}[]} */
const logs = [
  { title: 'Console', file: 'console.log', parse: parseLog },
  { title: 'Requests', file: 'network.har', parse: text => failuresFirst(parseHar(text)) },
  { title: 'Events', file: 'events.log', parse: parseLog },
];

/**
 * @param {Evidence} evidence
 * @param {HTMLElement} about a panel that says whose it is
 * @param {AbortSignal} signal
 */
function recording({ id, startTime, endTime, files, notes }, about, signal) {
  const [start, end, names] = [Date.parse(startTime), Date.parse(endTime), files.map(file => file.name)];
  const screenshots = files.filter(file => file.name.endsWith('.jpg')).sort((a, b) => b.name.localeCompare(a.name, 'en', { numeric: true }));
  const films = files.filter(file => file.name.endsWith('.webm')).sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''))
    .map(file => ({ file, video: el('video', { controls: true, muted: true }) }));
  const axis = timeline(start, end, ['Pictures', ...logs.map(log => log.title)], choose);
  const panels = logs.map(({ title }) => logPanel(title, { timeOf: axis.timeOf, choose }));

  // Older evidence does not say when its video begins, but that lasts until the end.
  /** @param {typeof films[0]} film */
  const startOf = ({ file, video }) => file.time ? Date.parse(file.time) : end - video.duration * 1000;
  const loaded = () => films.filter(({ video }) => Number.isFinite(video.duration));
  const moments = screenshots.map(({ time = endTime }) => ({ time: Date.parse(time), tone: 'accent' }));
  axis.draw('Pictures', moments);
  /** @param {number} time */
  function point(time) {
    axis.point(time);
    for (const panel of panels) panel.point(time);
  }
  /** @param {number} time */
  function choose(time) {
    point(time);
    for (const film of loaded()) film.video.currentTime = Math.max(0, time - startOf(film)) / 1000;
  }
  for (const film of films) {
    const { video } = film;
    video.addEventListener('loadedmetadata', () => axis.draw('Pictures', [
      ...loaded().map(one => ({ time: startOf(one), took: one.video.duration * 1000, tone: '' })), ...moments,
    ]));
    video.addEventListener('timeupdate', () => video.paused || point(startOf(film) + video.currentTime * 1000));
  }

  /** @param {string} name */
  const read = name => request(['evidence', id, name], { signal });
  /** @type {(name: string, type: string) => Promise<string>} A link cannot carry the token. */
  const urlOf = async (name, type) => {
    const url = URL.createObjectURL(new Blob([await (await read(name)).blob()], { type }));
    signal.addEventListener('abort', () => URL.revokeObjectURL(url));
    return url;
  };
  /** @type {(media: HTMLImageElement | HTMLVideoElement, name: string, type: string) => HTMLElement} */
  const figure = (media, name, type) => {
    const link = el('a', { target: '_blank', title: 'Open at full size' }, name);
    return el('figure', 'panel', media, persist(signal, async () => { media.src = link.href = await urlOf(name, type); }), el('figcaption', {}, link));
  };
  const media = [
    ...screenshots.map(({ name }) => figure(el('img', { alt: `Last screenshot, ${name}` }), name, 'image/jpeg')),
    ...films.map(({ file, video }) => figure(video, file.name, 'video/webm')),
  ];
  logs.forEach(({ title, file, parse }, i) => panels[i].node.append(persist(signal, async () => {
    const entries = names.includes(file) ? parse(await (await read(file)).text()) : [];
    axis.draw(title, entries);
    panels[i].show(entries);
    panels[i].showFirstFailure();
  })));

  const problem = problemLine();
  /** @param {string} name */
  const download = name => problem.attempt(async () => el('a', { href: await urlOf(name, 'application/octet-stream'), download: `${id}-${name}` }).click());
  const downloads = el('section', 'panel', el('h2', {}, 'Files'), el('ul', 'rows files', ...files.map(({ name, sizeBytes }) => el('li', {},
    el('button', { className: 'link', ariaLabel: `Download ${name}`, onclick: () => download(name) }, name),
    el('span', 'figure', size(Number(sizeBytes)))))), problem.node);
  const [consoleLog, requestLog, eventLog] = panels.map(panel => panel.node);
  return el('div', 'recording', ...notes.map(note => el('p', 'alert warn', note)),
    el('div', 'split', media.length ? el('div', 'gallery', ...media) : el('div', 'panel empty muted', 'There is no screenshot.'), about),
    axis.node, el('div', 'halves', consoleLog, requestLog), el('div', 'halves', eventLog, downloads));
}

/**
 * The place of a recording in a view that keeps asking. It is drawn anew only for other files.
 * @param {HTMLElement} about
 * @param {AbortSignal} signal
 */
export function recordingSlot(about, signal) {
  const node = el('div');
  let [drawn, drawing] = ['', new AbortController()];
  return {
    node,
    /** @param {Evidence | string} evidence or why there is none */
    show(evidence) {
      const now = typeof evidence === 'string' ? evidence : `${evidence.id} ${evidence.endTime} ${evidence.files.map(file => file.name)}`;
      if (now === drawn) return;
      drawing.abort();
      [drawn, drawing] = [now, new AbortController()];
      fill(node, typeof evidence === 'string' ? el('div', 'split', el('div', 'panel empty muted', evidence), about)
        : recording(evidence, about, AbortSignal.any([signal, drawing.signal])));
    },
  };
}
