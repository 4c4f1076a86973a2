// SPDX-License-Identifier: Apache-2.0
// The hosts and cgroups as a tree, and each one's figures over a range of bins.
import {readCells, readCounterCells} from './cells.mjs';
import {inRange, sumOf} from './data.mjs';
import {shortenIds} from './format.mjs';
import {Sum} from './sums.mjs';

/**
 * @typedef {import('./cells.mjs').Cell} Cell
 * @typedef {import('./cells.mjs').CounterCell} CounterCell
 * @typedef {import('./data.mjs').Data} Data
 * @typedef {import('./data.mjs').Range} Range
 */

/**
 * systemd repeats a slice's name in those of the slices below it.
 * @param {string} name @param {string} parent @returns {string} the part that differs
 */
export function ownPart(name, parent) {
  const stem = parent.replace(/\.slice$/, '-');
  return shortenIds(stem !== parent && name.startsWith(stem) ? name.slice(stem.length) : name);
}

export class Cgroup {
  // Worked out when first asked for, since most nodes are never looked at.
  /** @type {string|undefined} */ #words;
  /** @type {Cell[]|undefined} */ #cells;
  /** @type {CounterCell[]|undefined} */ #counterCells;
  /** @type {Sum|undefined} */ #whole;
  /** @type {{range: Range, sum: Sum}|undefined} */ #latest;

  /** @param {Data} data @param {number} index @param {?Cgroup} parent */
  constructor(data, index, parent) {
    const {kind, name, label, owner, host, line, counters} = data.nodes[index];
    this.data = data;
    this.index = index;
    this.parent = parent;
    this.kind = kind;
    this.name = name;
    this.owner = owner;
    this.line = data.nodes[line];
    this.counters = counters;
    this.hosts = host < 0 ? data.hosts : [data.hosts[host]];
    /** @type {Cgroup[]} */
    this.children = [];
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {string} what tells it from every other node */
    this.path = (parent?.kind === 'all' ? '' : parent?.path ?? '') + name;
    /** A culprit that was not selected has only a name. */
    this.shown = kind !== 'culprit';
    this.label = label || shortenIds(this.path);
    this.open = kind === 'all';
    parent?.children.push(this);
  }

  /** @returns {string} what to call it beneath its parent */
  shortName() {
    if (this.kind === 'own') return this.name.trim();
    if (this.kind === 'host' || !this.parent) return this.label;
    const part = ownPart(this.name, this.parent.name);
    const label = this.label.replace(`${this.hosts[0]?.label}:`, '');
    return label.startsWith('/') && this.name !== '/' ? part : label;
  }

  /** @param {string} text @returns {boolean} whether each word is in a name that is shown for it */
  matches(text) {
    const words = this.#words ??=
      [this.path, shortenIds(this.path), this.label, this.shortName(), this.owner]
        .join('\n').toLowerCase();
    return text.toLowerCase().split(/\s+/).every(word => words.includes(word));
  }

  /** @param {Cgroup} ancestor @returns {boolean} */
  isWithin(ancestor) { return this === ancestor || Boolean(this.parent?.isWithin(ancestor)); }

  /** @returns {Cell[]} */
  cells() { return this.#cells ??= readCells(this.line.cells, this.data); }

  /** @returns {CounterCell[]} */
  counterCells() { return this.#counterCells ??= readCounterCells(this.counters); }

  /** @param {?Range} range @returns {Sum} */
  sum(range) {
    if (!range) return this.#whole ??= new Sum(readCells(this.line.whole, this.data));
    if (this.#latest?.range !== range) {
      this.#latest = {range, sum: new Sum(this.cells().filter(cell => inRange(range, cell.bin)))};
    }
    return this.#latest.sum;
  }

  /** @returns {Sum[]} one for each bin */
  bins() { return sumsByBin(this.cells(), this.data.bins.length); }

  /** @returns {number[]} how long its host was traced in each bin, or the mean of its hosts */
  covered() {
    return this.data.bins.map((_, bin) => {
      const times = this.hosts.map(host => host.covered[bin]).filter(Boolean);
      return sumOf(times) / Math.max(times.length, 1);
    });
  }

  /** @param {?Range} range @returns {boolean} whether its host lost events then */
  isLossy(range) {
    return this.hosts.some(host => host.lossy.some((ns, bin) => ns && inRange(range, bin)));
  }
}

/** @param {Cell[]} cells @param {number} count @returns {Sum[]} */
export function sumsByBin(cells, count) {
  const byBin = new Map(cells.map(cell => [cell.bin, [cell]]));
  return Array.from({length: count}, (_, bin) => new Sum(byBin.get(bin) ?? []));
}

/** @param {Data} data @returns {Cgroup[]} in the order of data.nodes: the root first */
export function buildTree(data) {
  /** @type {Cgroup[]} */
  const nodes = [];
  data.nodes.forEach(({parent}, i) => nodes.push(new Cgroup(data, i, nodes[parent] ?? null)));
  return nodes;
}
