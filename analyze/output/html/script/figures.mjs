// SPDX-License-Identifier: Apache-2.0
// The figures of a node that the table and the cgroup's panel both show.
import {counterOf} from './counters.mjs';
import {make, unrounded} from './dom.mjs';
import {formatBound, formatCount, formatDuration} from './format.mjs';
import {formatEventRate, formatEventTotal} from './format.mjs';

/**
 * @typedef {import('./tree.mjs').Cgroup} Cgroup
 * @typedef {import('./data.mjs').Bound} Bound
 * @typedef {?import('./data.mjs').Range} AnyRange
 * @typedef {{key: string, title: string, of: (node: Cgroup, range: AnyRange) => Bound,
 *   format: (value: number) => string}} Figure
 */

/**
 * @param {'waits'|'total'|'run'} key
 * @returns {Figure['of']} of an amount, which lost events would have added to
 */
function amount(key) {
  return (node, range) => {
    const low = node.sum(range)[key];
    return {low, high: node.isLossy(range) ? Infinity : low};
  };
}

/** @type {Figure[]} */
export const LATENCY_FIGURES = [
  {key: 'total', title: 'Waited', of: amount('total'), format: formatDuration},
  {key: 'waits', title: 'Waits', of: amount('waits'), format: formatCount},
  {key: 'p50', title: 'p50', of: (node, range) => node.sum(range).percentile(500),
    format: formatDuration},
  {key: 'p99', title: 'p99', of: (node, range) => node.sum(range).percentile(990),
    format: formatDuration},
  {key: 'max', title: 'Longest', of: (node, range) => node.sum(range).longest(),
    format: formatDuration},
  {key: 'run', title: 'Ran', of: amount('run'), format: formatDuration},
];

/**
 * @param {import('./data.mjs').Data} data
 * @returns {Figure[]} each event's rate, or its total where the input does not say how long it took
 */
export function counterFigures({events, bins}) {
  const timed = bins.some(bin => bin.end > bin.start);
  return events.map((event, index) => ({
    key: event.name, title: event.name,
    format: value => (timed ? formatEventRate : formatEventTotal)(event, value),
    of(node, range) {
      const {rate, total, short, samples} = counterOf(node, index, range);
      const low = !samples ? NaN : timed ? rate : total;
      return {low, high: short && samples ? Infinity : low};
    },
  }));
}

/**
 * @param {string} key @param {string} title @param {Bound} bound
 * @param {(value: number) => string} format
 * @returns {HTMLElement} an item of a <dl>
 */
export function figureItem(key, title, bound, format) {
  return make('div', {}, make('dt', {}, title),
    make('dd', {'data-key': key, ...unrounded(bound)}, formatBound(bound, format)));
}
