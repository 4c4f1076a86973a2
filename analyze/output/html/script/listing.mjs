// SPDX-License-Identifier: Apache-2.0
// The table of cgroups, as a tree or a list.
import {shareColor, shareName} from './breakdown.mjs';
import {byId, cgroupLink, fill, make, swatch, unrounded, wrapped} from './dom.mjs';
import {LATENCY_FIGURES, counterFigures} from './figures.mjs';
import {formatBound, formatBoundShare, formatPlural} from './format.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./tree.mjs').Cgroup} Cgroup
 * @typedef {import('./figures.mjs').Figure} Figure
 */

const MOST_ROWS = 200;
const MOST_FOR_TREE = 12; // more nodes than this start as a list
const LISTED_EVENTS = 4;
const LISTED = ['total', 'p99', 'run'];

/** @param {Page} page @returns {Figure[]} */
function columnsOf({data}) {
  return data.traced ? LATENCY_FIGURES.filter(({key}) => LISTED.includes(key)) :
    counterFigures(data).slice(0, LISTED_EVENTS);
}

/** @param {Page} page @returns {{key: string, reversed: boolean}} */
function orderOf(page) {
  const {sort} = page.choice;
  const keys = [...columnsOf(page).map(column => column.key), 'name'];
  return {key: keys.find(key => key === sort.replace(/^-/, '')) ?? keys[0],
    reversed: sort.startsWith('-')};
}

/** @param {Page} page @param {Cgroup[]} nodes @returns {Cgroup[]} */
function sortedNodes(page, nodes) {
  const {key, reversed} = orderOf(page);
  const column = columnsOf(page).find(figure => figure.key === key);
  const sorted = nodes.map(node => ({node, value: column?.of(node, page.choice.range).low || 0}))
    .sort((a, b) => b.value - a.value || a.node.label.localeCompare(b.node.label, 'en'))
    .map(({node}) => node);
  return reversed ? sorted.reverse() : sorted;
}

/** @param {Page} page @param {Cgroup} node @returns {Cgroup[]} */
function unfolded(page, node) {
  return [node, ...sortedNodes(page, node.open ? node.children : [])
    .flatMap(child => unfolded(page, child))];
}

/** @param {Page} page @param {Cgroup} node @returns {HTMLElement} */
function foldButton(page, node) {
  if (!node.children.length) return make('span', {class: 'fold'});
  const button = make('button', {class: 'fold', 'aria-expanded': String(node.open),
    'aria-label': `Cgroups in ${node.label}`, 'data-focus': `fold ${node.index}`});
  button.onclick = () => {
    node.open = !node.open;
    page.redraw();
  };
  return button;
}

/** @param {Page} page @param {Cgroup} node @returns {HTMLElement} */
function causeCell(page, node) {
  const sum = node.sum(page.choice.range);
  const share = sum.mainShare();
  if (!share) return make('td', {class: 'cause'});
  const name = share.cause === 'neighbor' && share.node < 0 ? 'neighbors' :
    shareName(page, share, node.kind);
  return make('td', {class: 'cause', 'data-name': name, ...unrounded(share)},
    swatch(shareColor(share, [share.node])), `${formatBoundShare(share, sum.total)} `,
    wrapped(name.replace(`${node.hosts[0]?.label}:`, '')));
}

/** @param {Page} page @param {Cgroup} node @param {boolean} flat @returns {HTMLElement} */
function listingRow(page, node, flat) {
  const {range, node: chosen} = page.choice;
  const link = cgroupLink(page, node, 'table', flat ? node.label : node.shortName());
  if (node === chosen) link.setAttribute('aria-current', 'true');
  return make('tr', {'data-path': node.path, class: node === chosen && 'chosen'},
    make('th', {scope: 'row'}, make('div', {style: !flat && `--depth:${node.depth}`},
      !flat && foldButton(page, node), link)),
    ...columnsOf(page).map(({key, of, format}) =>
      make('td', {'data-key': key}, formatBound(of(node, range), format))),
    page.data.traced && causeCell(page, node));
}

/** @param {Page} page @returns {HTMLElement} */
function listingHead(page) {
  const order = orderOf(page);
  const heads = [{key: 'name', title: 'Cgroup'}, ...columnsOf(page)].map(({key, title}) => {
    const sort = key === order.key && !order.reversed ? `-${key}` : key;
    const direction = (key === 'name') === order.reversed ? 'descending' : 'ascending';
    return make('th', {scope: 'col', 'data-key': key, 'aria-sort': key === order.key && direction},
      make('a', {href: page.href({sort}), 'data-focus': `sort ${key}`}, title));
  });
  return make('thead', {}, make('tr', {}, ...heads,
    page.data.traced && make('th', {scope: 'col', class: 'cause'}, 'Waited most for')));
}

/** @param {Cgroup} node @returns {boolean} whether it has figures of its own */
function isListed({data, parent, children, counters}) {
  return Boolean(parent && (data.traced ? !children.length : counters));
}

/** Unfolds a small tree whole. @param {Cgroup[]} nodes */
export function unfoldIfSmall(nodes) {
  for (const node of nodes) node.open ||= nodes.length <= MOST_FOR_TREE;
}

/** @param {Page} page */
export function showListing(page) {
  const {data, nodes, choice} = page;
  const filter = choice.filter.trim();
  const view = filter ? 'list' : choice.view || (nodes.length > MOST_FOR_TREE ? 'list' : 'tree');
  const rows = view === 'tree' ? unfolded(page, nodes[0]) : sortedNodes(page, nodes.filter(node =>
    filter ? node.shown && node.matches(filter) : isListed(node)));
  const shown = rows.filter((node, i) => i < MOST_ROWS || node === choice.node);
  fill(byId('views'), ...['list', 'tree'].map(name => make('a', {
    href: page.href({view: name, filter: ''}), 'data-focus': `view ${name}`,
    'aria-current': name === view && 'true'}, name)));
  byId('listing').hidden = !rows.length;
  fill(byId('listing'), listingHead(page),
    make('tbody', {}, ...shown.map(node => listingRow(page, node, view !== 'tree'))));
  fill(byId('listing-note'), [
    !rows.length && filter && `No cgroup matches “${filter}”.`,
    rows.length > shown.length &&
      `${formatPlural(rows.length - shown.length, 'more row')}: sort or filter to reach them.`,
    data.leftOut.cgroups && `The page has no room for ${formatPlural(data.leftOut.cgroups,
      'quiet cgroup')}, which count in their parents; report --cgroup shows them.`,
  ].filter(Boolean).join(' '));
}
