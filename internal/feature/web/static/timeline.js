// One axis of time for all that was recorded, with a cursor.
import { el, fill, refill } from './dom.js';

/** @typedef {{time: number, took?: number, tone: string}} Mark */

/** Marks that would be drawn on top of each other are drawn once. */
const resolution = 500;

/**
 * @param {number} start
 * @param {number} end
 * @param {string[]} names of the lanes
 * @param {(time: number) => void} moved hears of a person moving the cursor
 */
export function timeline(start, end, names, moved) {
  const length = Math.max(1, end - start);
  const lanes = new Map(names.map(name => [name, el('div', 'lane')]));
  const cursor = el('input', {
    type: 'range', min: '0', max: `${length}`, value: `${length}`, step: 'any', ariaLabel: 'Time', oninput: () => moved(start + cursor.valueAsNumber),
  });
  const label = el('span', 'figure');
  /** @param {number} time */
  const timeOf = time => `${((time - start) / 1000).toFixed(2)} s`;
  /** @param {number} time */
  const placeOf = time => Math.round(resolution * Math.min(1, Math.max(0, (time - start) / length)));
  /** @param {number} time */
  function point(time) {
    cursor.valueAsNumber = time - start;
    cursor.ariaValueText = timeOf(time);
    refill(label, `${timeOf(time)} of ${timeOf(end)}`);
  }
  point(end);
  return {
    node: el('section', 'panel', el('div', 'panel-heading', el('h2', {}, 'Timeline'), label), el('div', 'timeline',
      el('div', 'lanes muted', ...names.map(name => el('span', {}, name))), el('div', 'lanes', ...lanes.values(), cursor))),
    timeOf,
    point,
    /**
     * @param {string} name
     * @param {Mark[]} marks
     */
    draw(name, marks) {
      const distinct = new Map(marks.map(({ time, took = 0, tone }) => {
        const [from, to] = [placeOf(time), placeOf(time + took)];
        return [`${from} ${to} ${tone}`, { from, to, tone }];
      }));
      fill(lanes.get(name) ?? el('div'), ...[...distinct.values()].map(({ from, to, tone }) => {
        const node = el('i', tone);
        Object.assign(node.style, { left: `${100 * from / resolution}%`, width: `${100 * (to - from) / resolution}%` });
        return node;
      }));
    },
  };
}
