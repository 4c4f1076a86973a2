// SPDX-License-Identifier: Apache-2.0
// The panel of the chosen cgroup, over the chosen range.
import {rangeBetween} from './address.mjs';
import {blameChart, blameList, hasStates, namedCulprits, partList} from './breakdown.mjs';
import {stateChart, stateList} from './breakdown.mjs';
import {TimeCharts, missingBands} from './chart.mjs';
import {countedNodes, counterOf} from './counters.mjs';
import {exactly, inRange, mostOf, spanOf, sumOf} from './data.mjs';
import {byId, cgroupLink, fill, legend, make, paragraph, subheading, table} from './dom.mjs';
import {wrapped} from './dom.mjs';
import {LATENCY_FIGURES, figureItem} from './figures.mjs';
import {formatBound, formatCount, formatDuration, formatEventRate} from './format.mjs';
import {formatEventTotal, formatPlural, formatTime} from './format.mjs';
import {lanesView} from './lanes.mjs';
import {boxPath, linearScale, logScale, stepPath} from './scales.mjs';
import {BUCKETS_PER_POWER, bucketLow} from './sums.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./dom.mjs').Child} Child
 * @typedef {import('./sums.mjs').Sum} Sum
 */

const SHADES = 6;
const LISTED_WAITS = 5;
const LISTED_VICTIMS = 3;
const PERCENTILE_LINES = Object.entries({p50: 500, p99: 990});

/**
 * @param {TimeCharts} charts @param {import('./scales.mjs').Scale} scale @param {Sum[]} bins
 * @returns {[string, string][]} a path for each shade
 */
function heatPaths(charts, scale, bins) {
  const cells = bins.flatMap(sum => sum.cells);
  const band = Math.max(BUCKETS_PER_POWER / 2, ...cells.map(cell => cell.width));
  const boxes = cells.flatMap(({bin, buckets}) => {
    /** @type {Map<number, number>} */
    const rows = new Map();
    for (let i = 0; i < buckets.length; i += 2) {
      const row = buckets[i] - buckets[i] % band;
      rows.set(row, (rows.get(row) ?? 0) + buckets[i + 1]);
    }
    return [...rows].map(([row, count]) => ({bin, row, count}));
  });
  const most = mostOf(boxes.map(box => box.count));
  const paths = Array.from({length: SHADES}, () => '');
  for (const {bin, row, count} of boxes) {
    paths[Math.floor(SHADES * Math.log(count) / Math.log(most + 1))] += boxPath(charts.time,
      charts.bins[bin], scale.at(bucketLow(row)), Math.max(scale.at(bucketLow(row + band)), 0.02));
  }
  return paths.map((path, shade) => [`heat shade-${shade}`, path]);
}

/**
 * A percentile that is a bound has a line at each end.
 * @param {TimeCharts} charts @param {Sum[]} bins @returns {HTMLElement}
 */
function lengthChart(charts, bins) {
  const scale = logScale(Math.min(...bins.map(sum => sum.min)), mostOf(bins.map(sum => sum.max)));
  const series = PERCENTILE_LINES.map(([name, permille]) =>
    ({name, bounds: bins.map(sum => sum.percentile(permille))}));
  const lines = series.map(({name, bounds}) => /** @type {[string, string]} */ ([`line ${name}`,
    stepPath(charts.time, scale, charts.bins, bounds.map(({low}) => low)) +
    stepPath(charts.time, scale, charts.bins, bounds.map(b => b.high > b.low ? b.high : NaN))]));
  return charts.chart('lengths', 'Length of waits', scale,
    [...heatPaths(charts, scale, bins), ...lines], bin => [formatPlural(bins[bin].waits, 'wait'),
      ...series.map(({name, bounds}) => `${name} ${formatBound(bounds[bin], formatDuration)}`),
      `longest ${formatBound(bins[bin].longest(), formatDuration)}`]);
}

/** @param {Page} page @param {Sum} sum @returns {Child} */
function limitsOf({data, choice: {node, range}}, sum) {
  return paragraph('warning limits',
    data.noWakeups && 'The input has no wakeups, so these are only the waits after preemption.',
    node.isLossy(range) && 'Events were lost in this range, so counts and times are lower bounds.',
    (sum.maxCensored > sum.max || sum.unmeasured + sum.censored > sum.waits / 100) &&
      `The start of ${formatPlural(sum.unmeasured, 'wait')} and the end of ${sum.censored} were ` +
      'not seen. They are in no percentile.',
    data.noQuotas && sum.cause('idle') > sum.total / 4 && sum.max >= 10e6 &&
      'Waits on an idle CPU usually mean a CPU quota, but the input has no quota data.');
}

/** @param {Page} page @returns {Child[]} the cgroups that waited longest behind the chosen one */
function victimList(page) {
  const {node, range} = page.choice;
  if (node.children.length || !node.parent) return [];
  const victims = page.nodes.filter(other => other.parent && !other.children.length &&
    other !== node && other.hosts[0] === node.hosts[0])
    .map(other => ({other, sum: other.sum(range), ...other.sum(range).behind(node.index)}))
    .filter(({low, sum}) => low > sum.total / 100).sort((a, b) => b.low - a.low)
    .slice(0, LISTED_VICTIMS);
  return !victims.length ? [] : [subheading('Who waited for it', 'as a share of each one’s wait'),
    ...victims.map(({other, sum, low, high}) => partList('victims', [{low, high, name: other.label,
      color: 'waiting', link: cgroupLink(page, other, 'victim')}], sum.total))];
}

/** @param {Page} page @param {TimeCharts} charts @returns {Child[]} */
function longestWaits(page, charts) {
  const {data, nodes, choice: {node, range}} = page;
  const waits = data.worst.filter(wait => nodes[wait.node].isWithin(node) &&
    inRange(range, charts.binAt(wait.start + wait.wait))).slice(0, LISTED_WAITS);
  const lanes = data.findings.find(finding => finding.node === node.index)?.lanes;
  return [
    ...(waits.length ? [subheading('Long waits', 'of the few that the page keeps for each cgroup'),
      table('waits', ['Wait', 'From', 'Thread', 'What had the CPU'], waits.map(wait => [
        formatDuration(wait.wait), formatTime(data, wait.start, 1e6, page.dated), wait.thread,
        wrapped(wait.meanwhile)]))] : []),
    ...(lanes && inRange(range, charts.binAt(lanes.focus.end)) ? lanesView(page, lanes) : [])];
}

/** @param {Page} page @param {TimeCharts} charts @returns {Child[]} */
function latencyPart(page, charts) {
  const {node, range} = page.choice;
  const [sum, bins, covered] = [node.sum(range), node.bins(), node.covered()];
  const traced = sumOf(covered.filter((_, bin) => inRange(range, bin)));
  return [
    make('dl', {class: 'figures'}, ...LATENCY_FIGURES.map(({key, title, of, format}) =>
      figureItem(key, title, of(node, range), format)),
    figureItem('traced', 'Traced', exactly(traced), formatDuration)),
    limitsOf(page, sum),
    ...(node.sum(null).waits ? [subheading('What it waited for', 'drag across a chart for a range'),
      blameChart(charts, bins, covered, namedCulprits(sum), node.kind),
      ...blameList(page, sum, node.kind, 'blame'),
      subheading('Length of waits'), lengthChart(charts, bins),
      legend([...PERCENTILE_LINES.map(([name]) => ({name, color: name})),
        {name: 'few waits', color: 'heat shade-0'}, {name: 'many', color: 'heat shade-5'}])] : []),
    ...(hasStates(node.sum(null)) ? [subheading('Where its time went', 'over all its threads'),
      stateChart(charts, bins, covered), ...stateList(sum)] : []),
    ...victimList(page), ...longestWaits(page, charts)];
}

/**
 * @param {TimeCharts} charts @param {import('./data.mjs').CounterEvent} event
 * @param {import('./counters.mjs').Counter} counter
 * @returns {Child}
 */
function counterItem(charts, event, {rate, rates, total, marks, short, samples}) {
  if (!samples && !marks.length) return null;
  /** @param {number} value */
  const format = value => formatEventRate(event, value);
  const scale = linearScale(mostOf(rates), format);
  const amounts = [Number.isFinite(rate) && format(rate),
    samples && !event.gauge && `${formatEventTotal(event, total)} in all`].filter(Boolean);
  return make('div',
    {'data-event': event.name, 'data-rate': rate, 'data-total': samples > 0 && total},
    make('h4', {}, `${event.name} `,
      make('b', {}, (short && samples ? '≥ ' : '') + amounts.join(', ')),
      make('small', {}, ` ${marks.join(', ')}`)),
    rates.some(Number.isFinite) && charts.chart('counter', event.name, scale,
      [['line rate', stepPath(charts.time, scale, charts.bins, rates)]],
        bin => [format(rates[bin])]));
}

/** @param {Page} page @param {TimeCharts} charts @returns {Child[]} */
function counterPart({data, choice: {node, range}}, charts) {
  const counted = countedNodes(node);
  if (!counted.length) return [paragraph('note', !data.traced && 'It was not counted.')];
  return [
    subheading('Counters', counted[0] === node ? 'descendants included' :
      `the sum of the ${formatPlural(counted.length, 'counted cgroup')} in it`),
    ...data.events.map((event, i) => counterItem(charts, event, counterOf(node, i, range))),
    paragraph('note', data.leftOut.events > 0 &&
      `The database has ${formatCount(data.leftOut.events)} more events.`)];
}

/** @param {Page} page @returns {import('./chart.mjs').Band[]} */
function bandsOf({data, nodes, choice: {node, range}}) {
  const [all, chosen] = [spanOf(data.bins), spanOf(data.bins, range)];
  return [...missingBands(node.hosts),
    ...data.incidents.filter(incident => nodes[incident.node]?.isWithin(node))
      .map(({start, end}) => ({start, end, kind: 'episode'})),
    ...(range ? [{start: all.start, end: chosen.start, kind: 'outside'},
      {start: chosen.end, end: all.end, kind: 'outside'}, {...chosen, kind: 'focus'}] : [])];
}

/** @param {Page} page */
export function showCgroup(page) {
  const {data, choice: {node}} = page;
  const charts = new TimeCharts(page, data.bins, bandsOf(page), (first, last) => {
    location.hash = page.href({range: rangeBetween(data, first, last)});
  });
  const above = [];
  for (let parent = node.parent; parent; parent = parent.parent) above.unshift(parent);
  fill(byId('above'),
    ...above.map(parent => cgroupLink(page, parent, 'above', parent.shortName())));
  fill(byId('name'), wrapped(node.label));
  byId('owner').hidden = node.path === node.label && !node.owner;
  fill(byId('path'), wrapped(node.path));
  fill(byId('identity'), node.owner);
  fill(byId('cgroup-body'), ...(!data.bins.length ? [] :
    [...(data.traced ? latencyPart(page, charts) : []), ...counterPart(page, charts)]));
}
