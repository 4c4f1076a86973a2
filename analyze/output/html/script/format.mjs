// SPDX-License-Identifier: Apache-2.0
// Every figure becomes text here, so that a unit is the same wherever it is shown.

/**
 * @typedef {import('./data.mjs').Bound} Bound
 * @typedef {import('./data.mjs').Clock} Clock
 * @typedef {import('./data.mjs').CounterEvent} CounterEvent
 * @typedef {import('./data.mjs').Span} Span
 */

export const DAY = 86400e9;
/** @typedef {[number, number, string][]} Units From which value on, its size, and its name. */
// These are those of units.c, since the page also shows sentences that were written there.
/** @type {Units} */
const DURATION_UNITS = [[7170e9, 3600e9, 'h'], [119.5e9, 60e9, 'min'], [999.5e6, 1e9, 's'],
  [999.5e3, 1e6, 'ms'], [999.5, 1e3, 'us']];
/** @type {Units} */
const COUNT_UNITS = [[999.5e12, 1e15, 'P'], [999.5e9, 1e12, 'T'], [999.5e6, 1e9, 'G'],
  [999.5e3, 1e6, 'M'], [9999.5, 1e3, 'k']];

/** @param {number} value @param {Units} units @returns {string|undefined} */
function inUnits(value, units) {
  const unit = units.find(([least]) => Math.abs(value) >= least);
  if (!unit) return undefined;
  const size = Math.abs(value / unit[1]);
  return `${(value / unit[1]).toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${unit[2]}`;
}

/** @param {number} ns @returns {string} */
export function formatDuration(ns) {
  if (!Number.isFinite(ns)) return '–';
  return inUnits(ns, DURATION_UNITS) ?? (ns ? `${Math.round(ns)} ns` : '0');
}

/** @param {number} count @returns {string} */
export function formatCount(count) {
  if (!Number.isFinite(count)) return '–';
  return inUnits(count, COUNT_UNITS) ??
    String(Math.abs(count) >= 100 ? Math.round(count) : Number(count.toPrecision(3)));
}

/** @param {number} count @param {string} noun @returns {string} */
export function formatPlural(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} share of 1 @returns {string} */
export function formatShare(share) {
  if (share && share < 0.005) return '<1%';
  return share < 1 && share >= 0.995 ? '>99%' : `${Math.round(100 * share)}%`;
}

/** @param {Bound} bound @param {(value: number) => string} format @returns {string} */
export function formatBound({low, high}, format) {
  const [from, to] = [format(low), format(high)];
  if (high === Infinity) return `≥ ${from}`;
  if (from === to) return from;
  if (!low || from === '<1%') return to === '<1%' ? to : `≤ ${to}`;
  const unit = /[^\d.]*$/.exec(to)?.[0] ?? '';
  return `${unit && from.endsWith(unit) ? from.slice(0, -unit.length) : from}–${to}`;
}

/** @param {Bound} part @param {number} whole @returns {string} */
export function formatBoundShare({low, high}, whole) {
  return formatBound({low: low / whole, high: Math.min(high / whole, 1)}, formatShare);
}

/** @param {CounterEvent} event @param {number} total @returns {string} */
export function formatEventTotal({unit}, total) {
  return unit === 'ns' ? formatDuration(total) : `${formatCount(total)} ${unit}`.trim();
}

/** @param {CounterEvent} event @param {number} rate a second, or a level @returns {string} */
export function formatEventRate(event, rate) {
  if (!Number.isFinite(rate)) return '–';
  if (event.gauge) return formatEventTotal(event, rate);
  if (event.unit !== 'ns') return `${formatEventTotal(event, rate)}/s`;
  return `${formatCount(rate / 1e9)} ${rate === 1e9 ? 'CPU' : 'CPUs'}`;
}

/** @param {Clock} clock @param {number} ns @returns {number} since the clock's own zero */
export function secondsOf({origin}, ns) {
  return Number((BigInt(origin) + BigInt(Math.round(ns))) / 1000n) / 1e6;
}

/**
 * @param {Clock} clock @param {number} ns
 * @param {number} step the least difference that must show
 * @param {boolean} [dated] with the month and the day
 * @returns {string} in UTC
 */
export function formatTime(clock, ns, step, dated = false) {
  const decimals = step >= 1e9 ? 0 : step >= 1e6 ? 3 : 6;
  const seconds = secondsOf(clock, ns);
  const [whole, fraction] = seconds.toFixed(6).split('.');
  const tail = decimals ? `.${fraction.slice(0, decimals)}` : '';
  const date = new Date(Number(whole) * 1000);
  if (!clock.epoch || Number.isNaN(date.getTime())) return `${whole}${tail} s`;
  return date.toISOString().slice(dated ? 5 : 11, step >= 60e9 ? 16 : 19).replace('T', ' ') + tail;
}

/** @param {Clock} clock @param {Span} span @param {boolean} dated @returns {string} */
export function formatSpan(clock, {start, end}, dated) {
  const step = end - start >= 10e9 ? 1e9 : end - start >= 2e6 ? 1e6 : 1e3;
  const from = formatTime(clock, start, step, dated);
  const to = formatTime(clock, end, step, dated);
  return (from === to ? from : `${from} to ${to}`) + (clock.epoch ? ' UTC' : '');
}

/** @param {string} name @returns {string} with only the start of each UUID and container id */
export function shortenIds(name) {
  return name.replace(/([0-9a-f]{8})(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}/g, '$1…')
    .replace(/([0-9a-f]{12})[0-9a-f]{20,}/g, '$1…');
}
