// SPDX-License-Identifier: Apache-2.0
// Sums of cells. A cell may have had no room for every bucket or culprit, and what depends on
// those is a bound, which is a single value where nothing was left out.
import {exactly, sumOf} from './data.mjs';

/**
 * @typedef {import('./data.mjs').Bound} Bound
 * @typedef {import('./cells.mjs').Cell} Cell
 * @typedef {Bound & {node: number}} Culprit
 * @typedef {Bound & {cause: string, node: number}} Share node is -1 unless it names a neighbor
 */

export const BUCKETS_PER_POWER = 64;
const BUCKETS = 64 * BUCKETS_PER_POWER;
const counts = new Float64Array(BUCKETS);

/** The least value of a bucket, as in histogram.c. @param {number} bucket @returns {number} */
export function bucketLow(bucket) {
  const shift = Math.max(Math.floor(bucket / BUCKETS_PER_POWER) - 1, 0);
  return (bucket - shift * BUCKETS_PER_POWER) * 2 ** shift;
}

export class Sum {
  /** @param {Cell[]} cells */
  constructor(cells) {
    this.cells = cells;
    this.waits = this.of(cell => cell.waits);
    this.total = this.of(cell => cell.total);
    this.run = this.of(cell => cell.run);
    this.unmeasured = this.of(cell => cell.unmeasured);
    this.censored = this.of(cell => cell.censored);
    this.min = Math.min(...cells.filter(cell => cell.waits).map(cell => cell.min));
    this.max = Math.max(0, ...cells.map(cell => cell.max));
    this.maxCensored = Math.max(0, ...cells.map(cell => cell.maxCensored));
  }

  /** @param {(cell: Cell) => number} figure @returns {number} */
  of(figure) { return sumOf(this.cells.map(figure)); }

  /** @param {string} name @returns {number} */
  cause(name) { return this.of(cell => cell.causes[name]); }

  /** @param {string} name @returns {number} */
  state(name) { return this.of(cell => cell.states[name]); }

  /** @returns {Bound} the longest wait, which has no end if it was censored */
  longest() {
    if (this.maxCensored > this.max) return {low: this.maxCensored, high: Infinity};
    return exactly(this.waits ? this.max : NaN);
  }

  /**
   * @param {number} rank
   * @param {boolean} late whether a wide bucket's waits lie in its last part, or its first
   * @returns {number}
   */
  valueAt(rank, late) {
    counts.fill(0);
    for (const {width, buckets} of this.cells) {
      const offset = late ? width - 1 : 0;
      for (let i = 0; i < buckets.length; i += 2) counts[buckets[i] + offset] += buckets[i + 1];
    }
    let bucket = 0;
    while (bucket < BUCKETS && (rank -= counts[bucket]) > 0) bucket++;
    const middle = Math.floor((bucketLow(bucket) + bucketLow(bucket + 1)) / 2);
    return Math.min(Math.max(middle, this.min), this.max);
  }

  /** Bounds what the views give. @param {number} permille @returns {Bound} NaN without waits */
  percentile(permille) {
    const rank = Math.ceil(this.waits * permille / 1000);
    if (!rank) return exactly(NaN);
    if (rank >= this.waits) return exactly(this.max);
    if (rank === 1) return exactly(this.min);
    const low = this.valueAt(rank, false);
    return {low, high: this.cells.some(cell => cell.width > 1) ? this.valueAt(rank, true) : low};
  }

  /** @param {number} node @returns {Culprit} the wait behind it */
  behind(node) {
    return {node, low: this.of(cell => cell.culprits.get(node) ?? 0),
      high: this.of(cell => cell.culprits.get(node) ?? cell.cutoff)};
  }

  /**
   * @returns {{list: Culprit[], certain: boolean}} those that some cell names, the greatest first,
   *   and whether no other can be greater than the first
   */
  culprits() {
    const unnamed = this.of(cell => cell.cutoff);
    /** @type {Map<number, Culprit>} */
    const found = new Map();
    for (const {culprits, cutoff} of this.cells) {
      culprits.forEach((wait, node) => {
        const culprit = found.get(node) ?? {node, low: 0, high: unnamed};
        culprit.low += wait;
        culprit.high += wait - cutoff;
        found.set(node, culprit);
      });
    }
    const list = [...found.values()].sort((a, b) => b.low - a.low || a.node - b.node);
    const least = list[0]?.low ?? 0;
    return {list, certain: least >= unnamed && list.slice(1).every(({high}) => high <= least)};
  }

  /**
   * All of the wait: behind each of the named, behind other neighbors, and for each other cause.
   * @param {number[]} named nodes @returns {Share[]} without those that are 0
   */
  shares(named) {
    const culprits = named.map(node => ({...this.behind(node), cause: 'neighbor'}));
    const rest = Object.keys(this.cells[0]?.causes ?? {}).map(cause => {
      const parts = cause === 'neighbor' ? culprits : [];
      return {cause, node: -1,
        low: Math.max(this.cause(cause) - sumOf(parts.map(part => part.high)), 0),
        high: this.cause(cause) - sumOf(parts.map(part => part.low))};
    });
    return [...culprits, ...rest].filter(share => share.high);
  }

  /** @returns {Share|undefined} the greatest cause, with its main culprit if that is certain */
  mainShare() {
    const [main] = this.shares([]).sort((a, b) => b.low - a.low);
    if (main?.cause !== 'neighbor') return main;
    const {list, certain} = this.culprits();
    return certain && list[0]?.low >= main.low / 4 ? {...list[0], cause: 'neighbor'} : main;
  }
}
