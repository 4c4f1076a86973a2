// SPDX-License-Identifier: Apache-2.0
// The timeline at the top: a strip for each host of a fleet, or else for each troubled cgroup, with
// the incidents marked on it.
import {formatPace, hasStates, pace} from './breakdown.mjs';
import {TimeCharts, highestStack, missingBands, placed, timeAxis} from './chart.mjs';
import {mostOf, overlap} from './data.mjs';
import {byId, cgroupLink, fill, legend, make, paragraph, unrounded} from './dom.mjs';
import {formatBound, formatDuration, formatPlural} from './format.mjs';
import {incidentLink} from './incidents.mjs';
import {linearScale} from './scales.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./tree.mjs').Cgroup} Cgroup
 * @typedef {import('./data.mjs').Incident} Incident
 */

const FEW_STRIPS = 5;
const QUIET_PACE = 40e6; // each strip has a scale of its own, but a quiet one looks it
const DELAY_STATES = ['waiting', 'blocked', 'stopped'];
let allStrips = false;

/**
 * @param {TimeCharts} charts @param {Cgroup} node @param {HTMLElement} plot
 * @param {Incident[]} incidents @param {HTMLElement} figure
 * @returns {HTMLElement}
 */
function strip({page, time}, node, plot, incidents, figure) {
  const marks = incidents.map((incident, i) => {
    const side = incidents.slice(0, i).some(worse => overlap(worse, incident)) ? 'after' : '';
    const rank = String(page.data.incidents.indexOf(incident) + 1);
    return incidentLink(page, incident, {class: `mark ${incident.cause} ${side}`, tabindex: -1,
      style: placed(time, incident), title: incident.text, 'aria-label': `Incident ${rank}`},
    make('b', {}, rank));
  });
  return make('div', {class: 'strip', 'data-path': node.path}, cgroupLink(page, node, 'strip'),
    make('div', {class: 'track'}, plot, ...marks.reverse()), figure);
}

/** @param {TimeCharts} charts @param {Cgroup} node @returns {HTMLElement} */
function cgroupStrip(charts, node) {
  const [bins, covered, states] = [node.bins(), node.covered(), hasStates(node.sum(null))];
  const layers = (states ? DELAY_STATES : ['waiting']).map(color => ({color,
    values: bins.map((sum, bin) => pace(states ? sum.state(color) : sum.total, covered[bin]))}));
  const peak = highestStack(layers);
  const scale = linearScale(Math.max(peak, QUIET_PACE), formatPace);
  const plot = charts.plot(charts.stack(scale, layers),
    bin => layers.map(({color, values}) => `${formatPace(values[bin])} ${color}`),
    missingBands(node.hosts));
  return strip(charts, node, plot,
    charts.page.data.incidents.filter(incident => incident.node === node.index),
    make('span', {}, make('small', {}, 'peak '), formatPace(peak)));
}

/** @param {Page} page @returns {Cgroup[]} those with incidents or findings, then the worst */
function troubledCgroups({data, nodes}) {
  const named = new Set([...data.incidents, ...data.findings]
    .flatMap(({node}) => nodes[node] ?? []));
  const rest = nodes.filter(node => node.parent && !node.children.length && !named.has(node))
    .sort((a, b) => b.sum(null).total - a.sum(null).total).filter(node => node.sum(null).total);
  return [...named, ...rest.slice(0, Math.max(3 - named.size, 0))];
}

/** @param {Page} page @returns {Cgroup[]} the highest p99 first */
function rankedHosts({data, nodes}) {
  return data.hosts.flatMap(host => nodes[host.node] ?? [])
    .map(node => ({node, p99: node.sum(null).percentile(990).high || 0}))
    .sort((a, b) => b.p99 - a.p99).map(({node}) => node);
}

/** @param {TimeCharts} charts @param {Cgroup[]} hosts @returns {HTMLElement[]} on one scale */
function hostStrips(charts, hosts) {
  const {data} = charts.page;
  const series = hosts.map(node => node.bins().map(sum => sum.percentile(990)));
  const scale = linearScale(mostOf(series.flat().map(p99 => p99.low)), formatDuration);
  return hosts.map((node, i) => {
    const p99 = node.sum(null).percentile(990);
    const plot = charts.plot(
      charts.stack(scale, [{color: 'waiting', values: series[i].map(({low}) => low || 0)}]),
      bin => [`p99 ${formatBound(series[i][bin], formatDuration)}`], missingBands(node.hosts));
    return strip(charts, node, plot,
      data.incidents.filter(incident => data.hosts[incident.host] === node.hosts[0]),
      make('span', unrounded(p99), make('small', {}, 'p99 '), formatBound(p99, formatDuration)));
  });
}

/** @param {Cgroup[]} hosts ranked @returns {string} */
function worstHostText(hosts) {
  const measured = hosts.filter(node => node.sum(null).waits);
  if (measured.length < 2) return '';
  const [worst, median] = [measured[0], measured[Math.floor(measured.length / 2)]]
    .map(node => formatBound(node.sum(null).percentile(990), formatDuration));
  return `The worst of ${formatPlural(hosts.length, 'host')} is ${measured[0].label}: ` +
    `p99 ${worst}, against ${median} on the median host.`;
}

/** @param {Page} page @param {string} all what it would show @returns {HTMLElement} */
function moreButton(page, all) {
  const button = make('button', {'data-focus': 'more'},
    allStrips ? 'Show fewer' : `Show all ${all}`);
  button.onclick = () => {
    allStrips = !allStrips;
    page.redraw();
  };
  return button;
}

/** @param {Page} page */
export function showOverview(page) {
  const {data} = page;
  const fleet = data.hosts.length > 1;
  const all = !data.traced || !data.bins.length ? [] :
    (fleet ? rankedHosts : troubledCgroups)(page);
  const shown = allStrips ? all : all.slice(0, FEW_STRIPS);
  const charts = new TimeCharts(page, data.bins, []);
  const strips = fleet ? hostStrips(charts, shown) : shown.map(node => cgroupStrip(charts, node));
  const keys = [
    ...DELAY_STATES.map(color => ({color, name: fleet ? 'p99 of all its waits' : color})),
    {color: 'loss', name: 'events lost'}, {color: 'hole', name: 'not recorded'},
  ].filter(({color}) => strips.some(element => element.querySelector(`.plot .${color}`)));
  byId('overview').hidden = !all.length;
  fill(byId('strips'), fleet && paragraph('verdict', worstHostText(all)), ...strips,
    make('div', {class: 'strip foot'}, make('span'), timeAxis(charts.time)),
    make('div', {class: 'under'}, legend(keys), all.length > FEW_STRIPS &&
      moreButton(page, formatPlural(all.length, fleet ? 'host' : 'cgroup'))));
}
