// SPDX-License-Identifier: Apache-2.0
// The list of incidents and findings, and the panel that explains the chosen incident.
import {blameChart, blameList, hasStates, namedCulprits} from './breakdown.mjs';
import {stateChart, stateList} from './breakdown.mjs';
import {readCells} from './cells.mjs';
import {TimeCharts, missingBands} from './chart.mjs';
import {exactly, overlap} from './data.mjs';
import {byId, cgroupLink, fill, make, paragraph, subheading, table} from './dom.mjs';
import {unrounded, wrapped} from './dom.mjs';
import {figureItem} from './figures.mjs';
import {formatBound, formatBoundShare, formatDuration, formatPlural} from './format.mjs';
import {formatSpan, formatTime} from './format.mjs';
import {lanesView} from './lanes.mjs';
import {Sum} from './sums.mjs';
import {sumsByBin} from './tree.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./data.mjs').Incident} Incident
 * @typedef {import('./dom.mjs').Child} Child
 */

/** @type {Record<string, string>} */
const CAUSE_TAGS = {neighbor: 'behind', self: 'behind its own threads', throttled: 'CPU quota',
  idle: 'waited with a CPU idle', unknown: 'cause unknown', ipc: 'IPC fell beside'};

/**
 * @param {Page} page @param {Incident} incident
 * @param {import('./dom.mjs').Attributes} attributes @param {Child[]} children
 * @returns {HTMLElement}
 */
export function incidentLink(page, incident, attributes, ...children) {
  const node = page.nodes[incident.node] ?? page.nodes[0];
  return make('a', {href: page.href({incident, node, range: null}), 'data-shows': 'incident',
    'data-focus': `incident ${incident.id}`,
    'aria-current': incident === page.choice.incident && 'true', ...attributes}, ...children);
}

/** @param {Page} page @param {Incident} incident @param {number} index @returns {HTMLElement} */
function incidentItem(page, incident, index) {
  const {hosts} = page.data;
  const {cgroup, cause, culprit, start, end, delay} = incident;
  const tag = CAUSE_TAGS[cause] ?? cause;
  const why = /(behind|beside)$/.test(tag) ? `${tag} ${culprit || 'neighbors'}` : tag;
  return make('li', {}, incidentLink(page, incident, {class: cause},
    make('b', {class: 'rank'}, String(index + 1)),
    make('strong', {},
      wrapped((hosts.length > 1 ? `${hosts[incident.host].label}:` : '') + cgroup)),
    make('span', {}, wrapped(why)),
    make('small', {}, `${formatTime(page.data, start, 1e9, page.dated)} for ` +
      formatDuration(end - start) + (delay ? `, ${formatDuration(delay)} of delay` : ''))));
}

/** @param {Page} page @param {Incident} incident @param {Sum} sum @returns {Child[]} */
function processTable(page, {processes}, sum) {
  if (!processes.length) return [];
  return [subheading('The processes that had the CPU'),
    table('processes', ['Process', 'Cgroup', 'Waited behind it'], processes.map(process => [
      make('span', {}, make('strong', {}, process.comm),
        process.pid > 0 && ` pid ${process.pid}`,
        process.realtime && make('em', {class: 'tag'}, 'real-time'),
        process.pinned && make('em', {class: 'tag'}, 'pinned')),
      process.node < 0 ? wrapped(process.cgroup) :
        cgroupLink(page, page.nodes[process.node], `process ${process.comm}`),
      make('span', unrounded(process),
        `${formatBound(process, formatDuration)}, ${formatBoundShare(process, sum.total)}`)]))];
}

/** @param {Incident} incident @returns {HTMLElement} */
function incidentFigures({start, end, delay, p99, usualP99}) {
  /** @type {[string, string, number][]} */
  const items = [['length', 'Lasted', end - start],
    ['delay', 'Delay beyond the usual', delay],
    ['p99', 'p99 wait', p99], ['usual', 'Usual p99', usualP99]];
  return make('dl', {class: 'figures'}, ...items.map(([key, title, value]) =>
    value > 0 && figureItem(key, title, exactly(value), formatDuration)));
}

/** @param {Page} page @param {Incident} incident @returns {Child[]} */
function incidentPanel(page, incident) {
  const {data} = page;
  const bins = sumsByBin(readCells(incident.cells, data), incident.bins.length);
  const sum = new Sum(readCells(incident.whole, data));
  const host = data.hosts[incident.host];
  const charts = new TimeCharts(page, incident.bins,
    [...missingBands([host]), {...incident.windows, kind: 'focus'}]);
  return [
    make('h2', {}, incident.text.replace(/(?<=\d) (?=(?:[num]?s|min|h)\b)/g, '\u00a0')),
    make('p', {class: 'note'}, formatSpan(data, incident, page.dated),
      data.hosts.length > 1 && ` on ${host.name}`),
    paragraph('', incident.detail),
    incident.advice && make('p', {class: 'advice'}, make('b', {}, 'What to do: '), incident.advice),
    incidentFigures(incident),
    paragraph('warning', host.gaps.some(gap => overlap(gap, incident)) &&
      'Events were lost during this incident, so its times are lower bounds.'),
    make('div', {class: 'pair'},
      hasStates(sum) && make('div', {},
        subheading('Where its time went', 'over all its threads, between the lines'),
        stateChart(charts, bins, incident.covered), ...stateList(sum)),
      sum.total > 0 && make('div', {}, subheading('What it waited for'),
        blameChart(charts, bins, incident.covered, namedCulprits(sum), 'cgroup'),
        ...blameList(page, sum, 'cgroup', 'incident'))),
    ...(incident.lanes ? lanesView(page, incident.lanes) : []),
    ...processTable(page, incident, sum)];
}

/** @param {Page} page */
export function showIncidents(page) {
  const {incidents, findings, leftOut} = page.data;
  const {incident} = page.choice;
  byId('incidents').hidden = !incident;
  fill(byId('incident-count'), formatPlural(incidents.length + leftOut.incidents, 'incident'),
    incidents.length > 1 && make('small', {},
      leftOut.incidents ? ` the worst ${incidents.length}` : ' the worst first'));
  fill(byId('incident-list'), ...incidents.map((item, i) => incidentItem(page, item, i)));
  fill(byId('incident'), ...(incident ? incidentPanel(page, incident) : []));
  byId('findings').hidden = !findings.length;
  fill(byId('finding-list'), ...findings.map(({text, detail, advice, node}) => make('li', {},
    make('strong', {}, node < 0 ? text : cgroupLink(page, page.nodes[node], 'finding', text)),
    ` ${detail} `, make('span', {}, advice))));
}
