// SPDX-License-Identifier: Apache-2.0
// Reads back the bytes that cells.h describes.

/**
 * @typedef {object} Cell One node's figures in one bin.
 * @property {number} bin
 * @property {number} waits
 * @property {number} total
 * @property {number} min
 * @property {number} max
 * @property {number} run
 * @property {number} unmeasured
 * @property {number} censored
 * @property {number} maxCensored
 * @property {Record<string, number>} causes
 * @property {Record<string, number>} states
 * @property {Map<number, number>} culprits the wait behind each node that found room
 * @property {number} cutoff no other has more
 * @property {number} width how many of the histogram's buckets each of these stands for
 * @property {number[]} buckets the first of those, then the count, and so on
 *
 * @typedef {{bin: number, event: number, marks: number, windows: number, value: number,
 *   duration: number}} CounterCell
 * @typedef {import('./data.mjs').Span & {cpu: number, thread: number}} Run
 */

class Reader {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
  }

  /** @returns {number} */
  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /** @returns {number} */
  double() {
    const bytes = Uint8Array.from({length: 8}, () => this.bytes.charCodeAt(this.at++));
    return new DataView(bytes.buffer).getFloat64(0, true);
  }

  /**
   * @template {string} K
   * @param {K[]} names @returns {Record<K, number>} a varint for each
   */
  named(names) {
    const values = /** @type {Record<K, number>} */ ({});
    for (const name of names) values[name] = this.varint();
    return values;
  }

  /**
   * @template T
   * @param {(reader: Reader) => T} readOne @returns {T[]}
   */
  all(readOne) {
    const items = [];
    while (this.at < this.bytes.length) items.push(readOne(this));
    return items;
  }
}

/** @param {Reader} reader @returns {{width: number, buckets: number[]}} */
function readBuckets(reader) {
  const width = 2 ** reader.varint();
  const buckets = [];
  for (let left = reader.varint(), place = -1; left > 0; left--) {
    const word = reader.varint();
    place += word % 2 ? reader.varint() : 1;
    buckets.push(place * width, Math.floor(word / 2));
  }
  return {width, buckets};
}

/**
 * @param {string} base64 @param {{causes: string[], states: string[]}} names
 * @returns {Cell[]}
 */
export function readCells(base64, names) {
  return new Reader(base64).all(reader => {
    const head = reader.named(['bin', 'waits', 'total', 'min', 'max', 'run', 'unmeasured',
      'censored', 'maxCensored']);
    const causes = reader.named(names.causes);
    const states = reader.named(names.states);
    const cutoff = reader.varint();
    const culprits = new Map();
    for (let left = reader.varint(); left > 0; left--) {
      culprits.set(reader.varint(), reader.varint());
    }
    return Object.assign(head, {causes, states, cutoff, culprits}, readBuckets(reader));
  });
}

/** @param {string} base64 @returns {CounterCell[]} */
export function readCounterCells(base64) {
  return new Reader(base64).all(reader => {
    const head = reader.named(['bin', 'event', 'marks', 'windows', 'duration']);
    const word = reader.varint();
    return Object.assign(head, {value: word ? word - 1 : reader.double()});
  });
}

/** @param {import('./data.mjs').Lanes} lanes @returns {Run[]} */
export function readRuns({runs, span}) {
  return new Reader(runs).all(reader => {
    const {cpu, thread, offset, length} = reader.named(['cpu', 'thread', 'offset', 'length']);
    return {cpu, thread, start: span.start + offset, end: span.start + offset + length};
  });
}
