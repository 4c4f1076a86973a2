// SPDX-License-Identifier: Apache-2.0
// Where a cgroup's time went and what it waited for, as both an incident and a cgroup show them.
import {highestStack} from './chart.mjs';
import {exactly, sumOf} from './data.mjs';
import {cgroupLink, make, paragraph, swatch, unrounded, wrapped} from './dom.mjs';
import {formatBound, formatBoundShare, formatDuration} from './format.mjs';
import {linearScale} from './scales.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./chart.mjs').TimeCharts} TimeCharts
 * @typedef {import('./sums.mjs').Sum} Sum
 * @typedef {import('./sums.mjs').Share} Share
 * @typedef {import('./data.mjs').Bound & {name: string, color: string, link?: HTMLElement}} Part
 */

const NAMED_CULPRITS = 3;
/** Sleep would dwarf these and is no fault; so would a thread's time before its first event. */
const ACTIVE_STATES = ['running', 'waiting', 'blocked', 'stopped'];
/** @type {Record<string, string>} */
const CAUSE_NAMES = {neighbor: 'other neighbors', self: 'its own threads',
  throttled: 'its CPU quota (estimate)', idle: 'an idle CPU', unknown: 'unknown'};

/** @param {Page} page @param {Share} share @param {string} kind of node @returns {string} */
export function shareName(page, {cause, node}, kind) {
  if (node >= 0) return page.nodes[node].label;
  if (cause === 'self' && kind === 'parent') return 'threads within it';
  if (cause === 'self' && (kind === 'all' || kind === 'host')) return 'each cgroup’s own threads';
  return CAUSE_NAMES[cause];
}

/** @param {Share} share @param {number[]} named @returns {string} */
export function shareColor({cause, node}, named) {
  return node < 0 ? cause : `culprit-${named.indexOf(node)}`;
}

/** @param {Sum} sum @returns {number[]} the culprits that get a color */
export function namedCulprits(sum) {
  return sum.culprits().list.slice(0, NAMED_CULPRITS).map(culprit => culprit.node);
}

/** @param {number} ns a second @returns {string} */
export function formatPace(ns) { return `${formatDuration(ns)}/s`; }

/**
 * @param {string} name its class @param {Part[]} parts @param {number} whole
 * @returns {HTMLElement} a bar for each part
 */
export function partList(name, parts, whole) {
  return make('ul', {class: `parts ${name}`}, ...parts.map(part =>
    make('li', {'data-name': part.name, ...unrounded(part)},
      make('span', {}, swatch(part.color), part.link ?? wrapped(part.name)),
      make('span', {class: 'meter'},
        make('i', {class: part.color, style: `width:${100 * part.low / whole}%`})),
      make('b', {}, formatBoundShare(part, whole)),
      make('span', {}, formatBound(part, formatDuration)))));
}

/**
 * @param {Page} page @param {Sum} sum @param {string} kind of node @param {string} place
 * @returns {import('./dom.mjs').Child[]}
 */
export function blameList(page, sum, kind, place) {
  const named = namedCulprits(sum);
  const parts = sum.shares(named).sort((a, b) => b.low - a.low).map(share => ({...share,
    name: shareName(page, share, kind), color: shareColor(share, named),
    link: share.node < 0 ? undefined : cgroupLink(page, page.nodes[share.node], place)}));
  return [partList('blame', parts, sum.total), paragraph('note unsure', !sum.culprits().certain &&
    'The neighbors are too many and too alike for this page to tell which comes first. ' +
    'The view window_blame has each one’s exact share.')];
}

/** @param {Sum} sum @returns {boolean} whether the database holds time by state */
export function hasStates(sum) {
  return sum.cells.some(cell => Object.values(cell.states).some(Boolean));
}

/** @param {Sum} sum @returns {import('./dom.mjs').Child[]} */
export function stateList(sum) {
  const parts = ACTIVE_STATES.map(name => ({name, color: name, ...exactly(sum.state(name))}))
    .filter(part => part.low);
  const [asleep, unseen] = [sum.state('sleeping'), sum.state('unknown')];
  return [partList('states', parts, sumOf(parts.map(part => part.low))), paragraph('note',
    asleep > 0 && `Its threads also slept for ${formatDuration(asleep)}, which is no fault.`,
    unseen > 0 && `For ${formatDuration(unseen)} their state was not seen.`)];
}

/**
 * A window with a gap counts whole, since the other CPUs went on: so loss lowers a bar.
 * @param {number} ns @param {number} covered @returns {number} for each second traced
 */
export function pace(ns, covered) { return covered ? ns * 1e9 / covered : 0; }

/** @param {TimeCharts} charts @param {Sum[]} bins @param {number[]} covered @returns {Node} */
export function stateChart(charts, bins, covered) {
  const layers = ACTIVE_STATES.map(color =>
    ({color, values: bins.map((sum, bin) => pace(sum.state(color), covered[bin]))}));
  const scale = linearScale(highestStack(layers), formatPace);
  return charts.chart('by-state', 'Time by state', scale, charts.stack(scale, layers), bin =>
    layers.filter(({values}) => values[bin])
      .map(({color, values}) => `${formatPace(values[bin])} ${color}`));
}

/**
 * @param {TimeCharts} charts @param {Sum[]} bins @param {number[]} covered
 * @param {number[]} named @param {string} kind of node
 * @returns {Node}
 */
export function blameChart(charts, bins, covered, named, kind) {
  const shares = bins.map(sum => sum.shares(named));
  const colors = [...named.map((_, i) => `culprit-${i}`), ...charts.page.data.causes];
  const layers = colors.map(color => ({color, values: shares.map((list, bin) => {
    const share = list.find(candidate => shareColor(candidate, named) === color);
    return pace(share?.[share.node < 0 ? 'high' : 'low'] ?? 0, covered[bin]);
  })}));
  const scale = linearScale(highestStack(layers), formatPace);
  return charts.chart('by-cause', 'Time waited, by cause', scale, charts.stack(scale, layers),
    bin => shares[bin].map(share => `${formatBound(share, ns =>
      formatPace(pace(ns, covered[bin])))} ${shareName(charts.page, share, kind)}`));
}
