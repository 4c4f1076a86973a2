// SPDX-License-Identifier: Apache-2.0
// The geometry of charts: axes, and outlines as SVG paths in a square of 1000, y downward.
import {DAY, formatDuration, formatTime} from './format.mjs';

/**
 * @typedef {import('./data.mjs').Span} Span
 * @typedef {{at: (value: number) => number, ticks: [number, string][]}} Scale at() is 0 to 1
 */

const MOST_TICKS = 7;
const TIME_STEPS = [
  ...[1e3, 1e4, 1e5, 1e6, 1e7, 1e8].flatMap(ns => [ns, 2 * ns, 5 * ns]),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map(seconds => seconds * 1e9),
  ...[1, 2, 3, 6, 12].map(hours => hours * 3600e9)];

/** @param {number} value @returns {number} */
function clamp(value) { return Math.min(Math.max(value, 0), 1); }

/** @param {string} text @returns {string} */
function withoutZeros(text) { return text.replace(/(\.\d*?)0+(?= )/, '$1').replace('. ', ' '); }

/** @param {number} most @param {(value: number) => string} format @returns {Scale} */
export function linearScale(most, format) {
  const power = 10 ** Math.floor(Math.log10(most || 1));
  const top = power * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find(step => step * power >= most) ?? 10);
  return {at: value => clamp(value / top),
    ticks: [0, top / 2, top].map(value => [value, value ? withoutZeros(format(value)) : '0'])};
}

/** @param {number} least @param {number} most @returns {Scale} of durations */
export function logScale(least, most) {
  const low = Math.floor(Math.log10(Math.max(Math.min(least, most), 1000)));
  const high = Math.max(Math.ceil(Math.log10(most || 1)), low + 1);
  /** @type {[number, string][]} */
  const ticks = [];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 5)) {
    ticks.push([10 ** power, withoutZeros(formatDuration(10 ** power))]);
  }
  return {at: ns => clamp((Math.log10(ns || 1) - low) / (high - low)), ticks};
}

/** @param {number} length @returns {number} the time between two ticks */
function timeStep(length) {
  return TIME_STEPS.find(ns => length / ns <= MOST_TICKS) ??
    Math.ceil(length / MOST_TICKS / DAY) * DAY;
}

/**
 * @param {Span} span @param {bigint} phase how far time 0 lies past a round time
 * @param {(ns: number, step: number) => string} format
 * @returns {Scale}
 */
function spanScale({start, end}, phase, format) {
  const length = Math.max(end - start, 1);
  const step = timeStep(length);
  const past = Number((phase + BigInt(Math.round(start))) % BigInt(step));
  /** @type {[number, string][]} */
  const ticks = [];
  for (let ns = start + (step - past) % step; ns <= end; ns += step) {
    ticks.push([ns, format(ns, step)]);
  }
  return {at: ns => clamp((ns - start) / length), ticks};
}

/** @param {import('./data.mjs').Clock} clock @param {Span} span @returns {Scale} */
export function timeScale(clock, span) {
  return spanScale(span, BigInt(clock.origin), (ns, step) =>
    formatTime(clock, ns, step, step >= 12 * 3600e9).replace(/(\.\d+?)0+(?= |$)/, '$1'));
}

/** @param {Span} span @param {number} zero @returns {Scale} whose ticks count from @zero */
export function offsetScale(span, zero) {
  return spanScale(span, -BigInt(Math.round(zero)), ns =>
    (ns < zero ? '−' : '') + withoutZeros(formatDuration(Math.abs(ns - zero))));
}

/** Bins of several hosts overlap. @param {Span[]} bins @returns {Span[]} as they are drawn */
export function sideBySide(bins) {
  return bins.map(({start, end}, i) => ({start, end: Math.min(end, bins[i + 1]?.start ?? end)}));
}

/** @param {number} share @returns {number} */
function units(share) { return Math.round(share * 1e4) / 10; }

/**
 * @param {Scale} time @param {Span} span @param {number} bottom 0 to 1 @param {number} top
 * @returns {string}
 */
export function boxPath(time, {start, end}, bottom, top) {
  const left = units(time.at(start));
  const right = Math.max(units(time.at(end)), left + 0.6);
  return top > bottom ? `M${left} ${units(1 - bottom)}H${right}V${units(1 - top)}H${left}Z` : '';
}

/**
 * Steps, broken where a bin has no value and across time that no bin covers.
 * @param {Scale} time @param {Scale} scale @param {Span[]} bins @param {number[]} values
 * @returns {string}
 */
export function stepPath(time, scale, bins, values) {
  return values.map((value, bin) => {
    if (Number.isNaN(value)) return '';
    const [left, y] = [units(time.at(bins[bin].start)), units(1 - scale.at(value))];
    const joined = bin > 0 && !Number.isNaN(values[bin - 1]) &&
      left - units(time.at(bins[bin - 1].end)) < 1;
    const right = Math.max(units(time.at(bins[bin].end)), left + 1);
    return `${joined ? `V${y}` : `M${left} ${y}`}H${right}`;
  }).join('');
}
