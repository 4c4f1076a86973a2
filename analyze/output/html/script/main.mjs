// SPDX-License-Identifier: Apache-2.0
// Draws the page from its address, and again whenever that changes. A choice is a link, so the
// keyboard, Back and a reload need no code of their own.
import {rangeBetween, readAddress, writeAddress} from './address.mjs';
import {showCgroup} from './cgroup.mjs';
import {spanOf} from './data.mjs';
import {byId, fill, make} from './dom.mjs';
import {showFaults} from './faults.mjs';
import {DAY, formatPlural, formatSpan, formatTime, secondsOf} from './format.mjs';
import {showIncidents} from './incidents.mjs';
import {showListing, unfoldIfSmall} from './listing.mjs';
import {showOverview} from './overview.mjs';
import {buildTree} from './tree.mjs';

/** @typedef {import('./address.mjs').Page} Page */

/** @param {string} id @returns {HTMLInputElement} or a <select>, which also has a value */
function field(id) { return /** @type {HTMLInputElement} */ (byId(id)); }

/** @param {Page} page @returns {string} */
function titleOf({data, dated, choice: {node, range}}) {
  const count = data.incidents.length + data.leftOut.incidents;
  return [node.label, range && formatSpan(data, spanOf(data.bins, range), dated),
    count && formatPlural(count, 'incident'),
    data.hosts.length > 1 ? formatPlural(data.hosts.length, 'host') : data.hosts[0]?.name,
    'perfreel'].filter(Boolean).join(' · ');
}

/** @param {Page} page */
function draw(page) {
  const {data, choice: {range, filter}} = page;
  const focus = document.activeElement?.getAttribute('data-focus');
  document.title = titleOf(page);
  byId('tip').hidden = true;
  field('filter').value = filter;
  field('from').value = String(range?.first ?? 0);
  field('to').value = String(range?.last ?? data.bins.length - 1);
  byId('reset').setAttribute('aria-disabled', String(!range));
  showOverview(page);
  showIncidents(page);
  showListing(page);
  showCgroup(page);
  if (!focus) return;
  const twins = [...document.querySelectorAll(`[data-focus="${CSS.escape(focus)}"]`)];
  /** @type {HTMLElement} */ (twins.at(-1) ?? byId('name')).focus({preventScroll: true});
}

/** @param {Page} page */
function follow(page) {
  const {choice, unknown} = readAddress(page.data, page.nodes, location.hash);
  page.choice = choice;
  for (let above = choice.node.parent; above; above = above.parent) above.open = true;
  fill(byId('unknown'), unknown && `The link names ${unknown}, which this page does not have.`);
  draw(page);
}

/** @param {Page} page */
function connectRange(page) {
  const {data} = page;
  const step = data.bins.reduce((least, bin, i) =>
    Math.min(least, bin.start - (data.bins[i - 1]?.start ?? -Infinity)), 10e9);
  const round = data.bins.every(bin => secondsOf(data, bin.start) % 1 < 0.001);
  const precision = step >= (round ? 1e9 : 10e9) ? 1e9 : Math.min(step, 1e6);
  byId('range').hidden = data.bins.length < 2;
  for (const [id, edge] of /** @type {const} */ ([['from', 'start'], ['to', 'end']])) {
    fill(byId(id), ...data.bins.map((bin, i) => make('option', {value: i},
      formatTime(data, bin[edge], precision, page.dated))));
    byId(id).onchange = () => {
      const [first, last] = ['from', 'to'].map(name => Number(field(name).value));
      const moved = Number(field(id).value);
      location.hash = page.href({range: first <= last ? rangeBetween(data, first, last) :
        rangeBetween(data, moved, moved)});
    };
  }
  byId('reset').onclick = () => { location.hash = page.href({range: null}); };
}

/** Scrolls to a panel unless its top is in view. @param {string} id */
function reveal(id) {
  const {top} = byId(id).getBoundingClientRect();
  if (top < -100 || top > innerHeight * 0.7) byId(id).scrollIntoView();
}

/** @param {Page} page */
function connect(page) {
  let shows = '';
  addEventListener('click', ({target}) => {
    const link = /** @type {Element} */ (target).closest('a');
    shows = link?.dataset.shows ?? '';
    if (shows && link?.hash === location.hash) reveal(shows);
  });
  addEventListener('hashchange', () => {
    follow(page);
    if (shows) reveal(shows);
    shows = '';
  });
  addEventListener('scroll', () => { byId('tip').hidden = true; });
  byId('filter').oninput = () => {
    page.choice.filter = field('filter').value;
    history.replaceState(null, '', page.href({}));
    draw(page);
  };
  byId('theme').onclick = () => {
    const {classList} = document.documentElement;
    byId('theme').setAttribute('aria-pressed', String(classList.toggle('other-theme')));
  };
  byId('to-faults').onclick = () => byId('faults').focus();
  connectRange(page);
}

function startPage() {
  /** @type {import('./data.mjs').Data} */
  const data = JSON.parse(byId('data').textContent ?? '');
  const nodes = buildTree(data);
  const days = Object.values(spanOf(data.bins))
    .map(ns => Math.floor(secondsOf(data, ns) * 1e9 / DAY));
  /** @type {Page} */
  const page = {data, nodes, dated: days[0] !== days[1],
    choice: readAddress(data, nodes, '').choice,
    href: changes => writeAddress(data, {...page.choice, ...changes}), redraw: () => draw(page)};
  fill(byId('heading'), data.heading);
  fill(byId('caveats'), data.caveats);
  unfoldIfSmall(nodes);
  connect(page);
  showFaults(page);
  byId('to-faults').hidden = byId('faults').hidden;
  byId('limits').hidden = !data.caveats && byId('faults').hidden;
  byId('main').hidden = false;
  follow(page);
  const {incident, node, range} = page.choice;
  if (location.hash && (range || (incident && node.index !== incident.node))) reveal('cgroup');
}

startPage();
