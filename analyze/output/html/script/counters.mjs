// SPDX-License-Identifier: Apache-2.0
// A node's counters. A counter includes descendants, so a node that was not counted itself has the
// sum of the highest counted ones below it.
import {inRange, mostOf, sumOf} from './data.mjs';

/**
 * @typedef {import('./tree.mjs').Cgroup} Cgroup
 * @typedef {import('./cells.mjs').CounterCell} CounterCell
 * @typedef {object} Counter
 * @property {number} total
 * @property {number} samples that gave a value
 * @property {number} rate for each second counted, or a gauge's mean; NaN if there is none
 * @property {number[]} rates of each bin
 * @property {string[]} marks
 * @property {boolean} short whether it is a sum that lacks some samples or threads
 */

const LACKING = ['partial', 'not counted', 'not supported', 'skipped', 'failed', 'self only'];

/** @param {Cgroup} node @param {CounterCell[]} cells @returns {string[]} */
function marksOf(node, cells) {
  const bits = cells.reduce((all, cell) => all | cell.marks, 0);
  return node.data.marks.filter((_, mark) => bits & 1 << mark);
}

/** @param {Cgroup} node @returns {number} how long it was counted */
function countedTime(node) {
  const cells = node.counterCells();
  return mostOf(node.data.events.map((_, event) =>
    sumOf(cells.filter(cell => cell.event === event).map(cell => cell.duration))));
}

/**
 * A cgroup that was counted only until it got children, as the root often is, does not stand for
 * them. The root's line lies beside the others, though its counters include them.
 * @param {Cgroup} node @returns {Cgroup[]}
 */
function highestCounted(node) {
  const root = node.children.find(child => child.name === '/');
  const own = [node, root].find(candidate => candidate?.counters);
  const below = node.children.filter(child => child !== root).flatMap(highestCounted);
  return own && countedTime(own) >= 0.99 * mostOf(below.map(countedTime)) ? [own] : below;
}

/** @param {Cgroup} node @returns {Cgroup[]} those whose counters make its own */
export function countedNodes(node) { return node.counters ? [node] : highestCounted(node); }

/** @param {Cgroup} node @param {Set<Cgroup>} counted @returns {boolean} whether they miss any */
function hasUncounted(node, counted) {
  if (counted.has(node) || node.children.some(child => child.name === '/' && counted.has(child))) {
    return false;
  }
  return node.children.length ? node.children.some(child => hasUncounted(child, counted)) :
    node.sum(null).run > 0;
}

/**
 * @param {Cgroup} node @param {number} event @param {?import('./data.mjs').Range} range
 * @returns {Counter}
 */
export function counterOf(node, event, range) {
  const {bins, events} = node.data;
  const nodes = countedNodes(node);
  const cells = nodes.flatMap(part => part.counterCells().filter(cell => cell.event === event));
  const sums = bins.map(() => ({value: 0, base: 0}));
  for (const cell of cells) {
    const sum = sums[cell.bin];
    sum.value += cell.value;
    sum.base = Math.max(sum.base, events[event].gauge ? cell.windows : cell.duration / 1e9);
  }
  const taken = sums.filter((_, bin) => inRange(range, bin));
  const inside = cells.filter(cell => inRange(range, cell.bin));
  const marks = marksOf(node, inside);
  const total = sumOf(taken.map(sum => sum.value));
  const base = marks.includes('no duration') ? 0 : sumOf(taken.map(sum => sum.base));
  const timed = !marksOf(node, cells).includes('no duration');
  return {total, marks, rate: base ? total / base : NaN,
    samples: sumOf(inside.map(cell => cell.windows)),
    rates: sums.map(sum => timed && sum.base ? sum.value / sum.base : NaN),
    short: !node.counters &&
      (marks.some(mark => LACKING.includes(mark)) || hasUncounted(node, new Set(nodes)))};
}
