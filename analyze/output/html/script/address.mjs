// SPDX-License-Identifier: Apache-2.0
// What is chosen, and its spelling after the "#" of the page's address. That names cgroups by path
// and ranges by time, so a link still works on a page that was made again.
import {secondsOf} from './format.mjs';

/**
 * @typedef {import('./tree.mjs').Cgroup} Cgroup
 * @typedef {import('./data.mjs').Data} Data
 *
 * @typedef {object} Choice
 * @property {?import('./data.mjs').Incident} incident
 * @property {Cgroup} node
 * @property {?import('./data.mjs').Range} range null for all the time
 * @property {string} filter
 * @property {string} sort a column's key, after a "-" for the reverse order; "" for the default
 * @property {string} view "tree" or "list"; "" for the default
 *
 * @typedef {object} Page What each part of the page is drawn from.
 * @property {Data} data
 * @property {Cgroup[]} nodes
 * @property {Choice} choice
 * @property {boolean} dated whether times need their day
 * @property {(changes: Partial<Choice>) => string} href
 * @property {() => void} redraw
 */

/** @param {Data} data @param {Choice} choice @returns {string} */
export function writeAddress(data, {incident, node, range, filter, sort, view}) {
  const fields = {
    incident: incident ? String(incident.id) : '',
    cgroup: node.path,
    from: range ? secondsOf(data, data.bins[range.first].start).toFixed(6) : '',
    to: range ? secondsOf(data, data.bins[range.last].end).toFixed(6) : '',
    filter, sort, view,
  };
  const pairs = Object.entries(fields).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs)}`.replaceAll('%2F', '/').replaceAll('%3A', ':');
}

/**
 * @param {Data} data @param {'start'|'end'} edge @param {?string} text in seconds
 * @returns {number|undefined} the bin whose edge is nearest
 */
function nearestBin(data, edge, text) {
  if (!text || !Number.isFinite(Number(text)) || !data.bins.length) return undefined;
  const distances = data.bins.map(bin => Math.abs(secondsOf(data, bin[edge]) - Number(text)));
  return distances[edge === 'end' ? 'lastIndexOf' : 'indexOf'](Math.min(...distances));
}

/**
 * @param {Data} data @param {number} a a bin @param {number} b another
 * @returns {?import('./data.mjs').Range}
 */
export function rangeBetween(data, a, b) {
  const [first, last] = [Math.min(a, b), Math.max(a, b)];
  return first > 0 || last < data.bins.length - 1 ? {first, last} : null;
}

/**
 * What the address leaves out is the worst incident, and its cgroup.
 * @param {Data} data @param {Cgroup[]} nodes @param {string} hash
 * @returns {{choice: Choice, unknown: string}} and what it names that the page lacks
 */
export function readAddress(data, nodes, hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const [id, path] = [fields.get('incident'), fields.get('cgroup')];
  const named = data.incidents.find(incident => String(incident.id) === id);
  const incident = named ?? data.incidents[0] ?? null;
  const node = nodes.find(candidate => candidate.shown && candidate.path === path);
  const range = rangeBetween(data, nearestBin(data, 'start', fields.get('from')) ?? 0,
    nearestBin(data, 'end', fields.get('to')) ?? Math.max(data.bins.length - 1, 0));
  return {
    choice: {incident, range,
      node: node ?? nodes[incident?.node ?? data.findings[0]?.node] ?? nodes[0],
      filter: fields.get('filter') ?? '', sort: fields.get('sort') ?? '',
      view: fields.get('view') ?? ''},
    unknown: path && !node ? `cgroup ${path}` : id && !named ? `incident ${id}` : '',
  };
}
