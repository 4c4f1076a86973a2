// SPDX-License-Identifier: Apache-2.0
// The page's figures: decoding, the tree of cgroups, and sums over a subtree and a range of bins.
// series.h describes the cells. Times are nanoseconds since DATA.origin.
'use strict';

/**
 * @typedef {{host: string, name: string, label: string, owner: string, coarse: number,
 *   whole: string, cells: string, counters: string}} RawLine
 * @typedef {{bin: number, head: number[], culprits: number[], buckets: Uint8Array,
 *   coarse: number}} Cell
 * @typedef {{bin: number, event: number, marks: number, windows: number, value: number,
 *   duration: number}} CounterCell
 * @typedef {{name: string, path: string, label: string, owner: string, depth: number,
 *   parent: ?Cgroup, children: Cgroup[], line: number, counted: number, open: boolean}} Cgroup
 *   A node of the tree. Only leaves have a line of waits; counted is the line of its counters.
 * @typedef {[number, number]} Range The first bin and the last.
 */

/**
 * DATA has lines (RawLine[]); bins, as [start, end, time traced on each host]; gaps, as
 * [start, end, paused]; events; worst waits; findings; and a few texts and flags. html.c writes it.
 */

const CAUSES = ['neighbor', 'self', 'throttled', 'idle', 'unknown'];
const BUCKETS_PER_POWER = 64;
const MARK_UNTIMED = 1 << DATA.marks.indexOf('no duration');

class Reader {
  /** @param {Uint8Array|string} source bytes, or their base64 */
  constructor(source) {
    if (typeof source === 'string') {
      const text = atob(source);
      source = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) source[i] = text.charCodeAt(i);
    }
    this.bytes = source;
    this.at = 0;
  }

  /** @returns {boolean} */
  more() { return this.at < this.bytes.length; }

  /** @returns {number} */
  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /** @param {number} count @returns {number[]} */
  varints(count) {
    const values = [];
    while (count--) values.push(this.varint());
    return values;
  }

  /** @returns {number} */
  float() {
    this.at += 4;
    return new DataView(this.bytes.buffer).getFloat32(this.at - 4, true);
  }
}

/** @param {string} text @param {number} coarse @returns {Cell[]} */
function readCells(text, coarse) {
  const cells = [];
  for (const reader = new Reader(text); reader.more();) {
    const bin = reader.varint();
    const head = reader.varints(8 + CAUSES.length);
    const culprits = reader.varints(2 * reader.varint());
    let left = 2 * reader.varint();
    const start = reader.at;
    while (left--) reader.varint();
    cells.push({bin, head, culprits, coarse, buckets: reader.bytes.subarray(start, reader.at)});
  }
  return cells;
}

/** @param {number} line @returns {CounterCell[]} */
function readCounters(line) {
  const cells = [];
  for (const reader = new Reader(DATA.lines[line].counters); reader.more();) {
    const [bin, event, marks, windows] = reader.varints(4);
    cells.push({bin, event, marks, windows, value: reader.float(), duration: reader.float()});
  }
  return cells;
}

/** @type {Cell[][]} */
const cellCache = [];
const WHOLES = DATA.lines.map(line => readCells(line.whole, 0));

/** @param {number} line @returns {Cell[]} */
function cellsOf(line) {
  return cellCache[line] ??= readCells(DATA.lines[line].cells, DATA.lines[line].coarse);
}

/** The least value of a bucket, as in histogram.c. @param {number} bucket @returns {number} */
function bucketLow(bucket) {
  const shift = Math.max(Math.floor(bucket / BUCKETS_PER_POWER) - 1, 0);
  return (bucket - shift * BUCKETS_PER_POWER) * 2 ** shift;
}

/** Waits and blame, summed over any cells. */
class Tally {
  constructor() {
    this.waits = this.total = this.max = this.run = 0;
    this.unmeasured = this.censored = this.maxCensored = 0;
    this.min = Infinity;
    this.causes = CAUSES.map(() => 0);
    /** @type {Map<number, number>} the wait by line; small culprits may be missing */
    this.culprits = new Map();
    this.buckets = new Float64Array(0);
    this.coarse = false;
  }

  /** @param {number} size */
  reserve(size) {
    if (size <= this.buckets.length) return;
    const buckets = new Float64Array(size + 4 * BUCKETS_PER_POWER);
    buckets.set(this.buckets);
    this.buckets = buckets;
  }

  /** @param {number[]} head */
  addHead([waits, total, max, min, run, unmeasured, censored, maxCensored, ...causes]) {
    this.waits += waits;
    this.total += total;
    this.max = Math.max(this.max, max);
    if (waits) this.min = Math.min(this.min, min);
    this.run += run;
    this.unmeasured += unmeasured;
    this.censored += censored;
    this.maxCensored = Math.max(this.maxCensored, maxCensored);
    causes.forEach((wait, cause) => { this.causes[cause] += wait; });
  }

  /** @param {number} line @param {number} wait */
  addCulprit(line, wait) { this.culprits.set(line, (this.culprits.get(line) ?? 0) + wait); }

  /** @param {Cell} cell */
  addCell({head, culprits, buckets, coarse}) {
    this.addHead(head);
    for (let i = 0; i < culprits.length; i += 2) this.addCulprit(culprits[i], culprits[i + 1]);
    const reader = new Reader(buckets);
    for (let bucket = 0; reader.more();) {
      bucket += reader.varint();
      this.reserve(bucket + 1);
      this.buckets[bucket] += reader.varint();
      this.coarse ||= Boolean(coarse);
    }
  }

  /** @param {Tally} other */
  add(other) {
    this.addHead([other.waits, other.total, other.max, other.min, other.run, other.unmeasured,
      other.censored, other.maxCensored, ...other.causes]);
    other.culprits.forEach((wait, line) => this.addCulprit(line, wait));
    this.reserve(other.buckets.length);
    for (let i = 0; i < other.buckets.length; i++) this.buckets[i] += other.buckets[i];
    this.coarse ||= other.coarse;
  }

  /** Nearest-rank. @param {number} permille @returns {number} NaN without waits */
  percentile(permille) {
    let rank = Math.ceil(this.waits * permille / 1000);
    if (!rank) return NaN;
    if (rank >= this.waits) return this.max;
    if (rank === 1) return this.min;
    let bucket = -1;
    while (rank > 0 && bucket < this.buckets.length) rank -= this.buckets[++bucket];
    const middle = Math.floor((bucketLow(bucket) + bucketLow(bucket + 1)) / 2);
    return Math.min(Math.max(middle, this.min), this.max);
  }
}

/** @param {?Cgroup} parent @param {string} name @param {string} path @returns {Cgroup} */
function newCgroup(parent, name, path) {
  const depth = parent ? parent.depth + 1 : 0;
  const node = {name, path, label: path, owner: '', depth, parent, children: [], line: -1,
    counted: -1, open: false};
  parent?.children.push(node);
  return node;
}

/** @type {Cgroup[]} the leaf of each line that has figures */
const LEAVES = [];
const ROOT = newCgroup(null, 'All cgroups', 'All cgroups');

/** Gives a cgroup with both threads and children a leaf for the threads. @param {Cgroup} node */
function splitOwnThreads(node) {
  node.children.forEach(splitOwnThreads);
  if (node.line < 0 || !node.children.length) return;
  if (WHOLES[node.line].length) {
    const own = newCgroup(node, '(own threads)', `${node.path} (own threads)`);
    LEAVES[own.line = node.line] = own;
  }
  node.line = -1;
}

function buildTree() {
  const nodes = new Map();
  DATA.lines.forEach((line, index) => {
    if (!line.whole && !line.counters) return;
    const host = line.host ? `${line.host}:` : '';
    const parts = line.name === '/' ? ['/'] : line.name.split(/(?=\/)/);
    let node = ROOT;
    let path = '';
    for (const part of host ? [host, ...parts] : parts) {
      path += part;
      if (!nodes.has(path)) nodes.set(path, newCgroup(node, part, path));
      node = nodes.get(path);
    }
    Object.assign(node, {line: index, label: line.label, owner: line.owner,
      counted: line.counters ? index : -1});
    LEAVES[index] = node;
  });
  splitOwnThreads(ROOT);
  for (const node of [ROOT, ...nodes.values()]) node.open = node === ROOT || nodes.size <= 40;
}

/** @param {?Cgroup} node @param {Cgroup} ancestor @returns {boolean} */
function isWithin(node, ancestor) {
  while (node && node !== ancestor) node = node.parent;
  return Boolean(node);
}

/** @param {Cgroup} node @returns {Cgroup[]} */
function leavesOf(node) { return node.line >= 0 ? [node] : node.children.flatMap(leavesOf); }

/**
 * Sums every node of the tree over a range.
 * @param {?Range} range null for all the time
 * @returns {Map<Cgroup, Tally>}
 */
function tallyTree(range) {
  const tallies = new Map();
  const visit = node => {
    const tally = new Tally();
    if (node.line >= 0) {
      for (const cell of range ? cellsOf(node.line) : WHOLES[node.line]) {
        if (!range || (cell.bin >= range[0] && cell.bin <= range[1])) tally.addCell(cell);
      }
    }
    for (const child of node.children) tally.add(visit(child));
    tallies.set(node, tally);
    return tally;
  };
  visit(ROOT);
  return tallies;
}

/** @param {Cgroup} node @returns {Tally[]} one for each bin */
function tallyBins(node) {
  const bins = DATA.bins.map(() => new Tally());
  for (const leaf of leavesOf(node)) {
    for (const cell of cellsOf(leaf.line)) bins[cell.bin].addCell(cell);
  }
  return bins;
}

/**
 * A counter includes descendants, so the highest counted nodes below @node make its sum. Its own
 * line comes first if it has one.
 * @param {Cgroup} node @returns {number[]} lines
 */
function countedLines(node) {
  if (node.counted >= 0) return [node.counted];
  const root = node.children.find(child => child.name === '/' && child.counted >= 0);
  return root ? [root.counted] : node.children.flatMap(countedLines);
}

/**
 * Each event's rate in each bin, and over the range. A cgroup that was counted for a part of the
 * time stands for only that part.
 * @param {Cgroup} node @param {Range} range
 * @returns {{rates: number[], rate: number, total: number, marks: number}[]}
 */
function counterSeries(node, [first, last]) {
  const sums = DATA.events.map(() => DATA.bins.map(() => ({value: 0, base: 0, marks: 0})));
  for (const line of countedLines(node)) {
    for (const cell of readCounters(line)) {
      const sum = sums[cell.event][cell.bin];
      sum.value += cell.value;
      sum.marks |= cell.marks;
      sum.base = Math.max(sum.base, DATA.events[cell.event].gauge ? cell.windows :
        cell.duration / 1e9);
    }
  }
  const rateOf = ({value, base, marks}) => base && !(marks & MARK_UNTIMED) ? value / base : NaN;
  return sums.map(bins => {
    const sum = bins.slice(first, last + 1).reduce((a, b) => (
      {value: a.value + b.value, base: a.base + b.base, marks: a.marks | b.marks}));
    return {rates: bins.map(rateOf), rate: rateOf(sum), total: sum.value, marks: sum.marks};
  });
}

/** @param {number} value @returns {string} */
function threeDigits(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} ns @returns {string} */
function formatDuration(ns) {
  if (!Number.isFinite(ns)) return '–';
  if (ns < 999.5) return ns ? `${Math.round(ns)} ns` : '0';
  const [size, unit] = [[3600e9, 'h'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs']]
    .find(([least]) => ns >= least * 0.9995);
  return `${threeDigits(ns / size)} ${unit}`;
}

/** @param {number} count @returns {string} */
function formatCount(count) {
  if (!Number.isFinite(count)) return '–';
  const [size, unit] = [[1e12, ' T'], [1e9, ' G'], [1e6, ' M'], [1e3, ' k'], [0, '']]
    .find(([least]) => Math.abs(count) >= least * 0.9995);
  return size ? threeDigits(count / size) + unit : String(Number(count.toPrecision(3)));
}

/** @param {number} part @param {number} whole @returns {string} */
function formatShare(part, whole) {
  const percent = 100 * part / whole;
  if (part && percent < 0.5) return '<1%';
  return part < whole && percent >= 99.5 ? '>99%' : `${Math.round(percent)}%`;
}

/** @param {number} ns @param {number} decimals of a second @returns {string} */
function formatTime(ns, decimals) {
  const ms = (Number(DATA.origin) + ns) / 1e6;
  const date = new Date(Math.round(ms));
  if (!DATA.epoch || Number.isNaN(date.getTime())) return `${(ms / 1e3).toFixed(decimals)} s`;
  const days = DATA.bins.length && DATA.bins.at(-1)[1] > 20 * 3600e9;
  return date.toISOString().slice(days ? 5 : 11, decimals ? 20 + Math.min(decimals, 3) : 19)
    .replace('T', ' ');
}
