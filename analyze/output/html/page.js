// SPDX-License-Identifier: Apache-2.0
// What is chosen, and the parts of the page that follow it. Names enter only as text nodes.

/** @typedef {{name: string, color: string, wait: number}} Part A share of the blame. */

const CULPRIT_COLORS = ['#d1342f', '#f08a3c', '#a3195b'];
const CAUSE_PARTS = [['other neighbors', '#eeb0a6'], ['its own threads', '#3b7dd8'],
  ['its CPU quota (estimate)', '#8655c9'], ['an idle CPU', '#4fae9b'], ['unknown', '#aab2bd']];
// A parent's lesser culprits are not kept by name, so they may lie within it.
const PARENT_CAUSES = ['other cgroups', 'threads within it'];
const PERCENTILES = [['p50', 500, '#4fae9b'], ['p90', 900, '#3b7dd8'], ['p99', 990, '#d1342f'],
  ['max', 1000, '#8a94a3']];
const MAX_TREE_ROWS = 400;
const MATRIX_ROWS = 10;
const MATRIX_CULPRITS = 3;

/** @type {Record<string, [string, (tally: Tally) => number, (value: number) => string]>} */
const COLUMNS = {
  waits: ['Waits', tally => tally.waits, formatCount],
  total: ['Waited', tally => tally.total, formatDuration],
  p50: ['p50', tally => tally.percentile(500), formatDuration],
  p99: ['p99', tally => tally.percentile(990), formatDuration],
  max: ['Max', tally => Math.max(tally.max, tally.maxCensored) || (tally.waits ? 0 : NaN),
    formatDuration],
  run: ['CPU used', tally => tally.run, formatDuration],
};

const state = {
  node: ROOT,
  /** @type {?Range} */
  range: null,
  sort: 'total',
  reversed: false,
  /** @type {Map<Cgroup, Tally>} over the range */
  tallies: new Map(),
  /** @type {Tally[]} of the node */
  bins: [],
  /** @type {[HTMLCanvasElement, () => Chart][]} */
  charts: [],
};

/** @param {string} id @returns {HTMLElement} */
function byId(id) { return document.getElementById(id); }

/**
 * @param {string} tag @param {object} properties @param {...(Node|string)} children
 * @returns {HTMLElement}
 */
function make(tag, {style, dataset, ...properties} = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  Object.assign(element.dataset, dataset);
  element.append(...children);
  return element;
}

/** @param {string} path @returns {string} with the start of each UUID and container id */
function shortenIds(path) {
  return path.replace(/(?<=[0-9a-f]{8})([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}/g, '…')
    .replace(/([0-9a-f]{12})[0-9a-f]{20,}/g, '$1…');
}

/** @param {string} key @param {Tally} tally @returns {string} */
function figureText(key, tally) {
  const [, valueOf, format] = COLUMNS[key];
  const bound = key === 'max' && tally.maxCensored > tally.max;
  const rough = key[0] === 'p' && tally.coarse;
  return (bound ? '≥ ' : rough ? '≈ ' : '') + format(valueOf(tally));
}

/** @param {Cgroup} node @param {number} line @returns {boolean} whether it is no neighbor of it */
function isInside(node, line) {
  return node.line < 0 && node.name[0] === '/' && isWithin(LEAVES[line], node);
}

/** @param {Cgroup} node @param {Tally} tally @param {number} count @returns {number[]} lines */
function topCulprits(node, tally, count) {
  return [...tally.culprits].filter(([line]) => !isInside(node, line))
    .sort((a, b) => b[1] - a[1]).slice(0, count).map(([line]) => line);
}

/** @param {Cgroup} node @param {Tally} tally @param {number[]} named lines @returns {Part[]} */
function blameParts(node, tally, named) {
  const causes = [...tally.causes];
  tally.culprits.forEach((wait, line) => {
    if (isInside(node, line) || named.includes(line)) causes[0] -= wait;
    if (isInside(node, line)) causes[1] += wait;
  });
  return [
    ...named.map((line, i) => ({name: DATA.lines[line].label, wait: tally.culprits.get(line) ?? 0,
      color: CULPRIT_COLORS[i] ?? CULPRIT_COLORS[0]})),
    ...CAUSE_PARTS.map(([name, color], cause) => ({color, wait: causes[cause],
      name: (node.line < 0 && node.name[0] === '/' && PARENT_CAUSES[cause]) || name})),
  ];
}

/** @param {Part[]} parts @param {number} whole @returns {HTMLElement[]} */
function barOf(parts, whole) {
  return parts.filter(part => part.wait).map(({name, color, wait}) =>
    make('div', {title: name, style: {background: color, width: `${100 * wait / whole}%`}}));
}

/** @param {string} color @param {string} text @param {object} [dataset] @returns {HTMLElement} */
function legendItem(color, text, dataset) {
  return make('li', {dataset}, make('i', {style: {background: color}}), text);
}

/** @param {Cgroup[]} nodes @returns {Cgroup[]} */
function sorted(nodes) {
  const keyed = nodes.map(node => [node, COLUMNS[state.sort]?.[1](state.tallies.get(node)) || 0]);
  keyed.sort(([a, x], [b, y]) => y - x || (a.path < b.path ? -1 : 1));
  return (state.reversed ? keyed.reverse() : keyed).map(([node]) => node);
}

/** @param {Cgroup} node @returns {Cgroup[]} */
function visibleBelow(node) {
  return [node, ...(node.open ? sorted(node.children).flatMap(visibleBelow) : [])];
}

/** @param {Cgroup} node @param {boolean} flat @param {number} most waited @returns {HTMLElement} */
function treeRow(node, flat, most) {
  const tally = state.tallies.get(node);
  const toggle = flat || !node.children.length ? make('span', {className: 'toggle'}) :
    make('button', {className: 'toggle', ariaExpanded: node.open, onclick(event) {
      event.stopPropagation();
      node.open = !node.open;
      showTree();
    }}, node.open ? '▾' : '▸');
  const name = make('span', {tabIndex: 0, onkeydown: ({key}) => key === 'Enter' && chooseNode(node)
  }, shortenIds(flat ? node.label : node.name));
  const parts = blameParts(node, tally, topCulprits(node, tally, 1));
  return make('tr', {className: node === state.node ? 'selected' : '', dataset: {path: node.path},
    onclick: () => chooseNode(node)},
  make('td', {title: `${node.path}\n${node.owner}`,
    style: {paddingLeft: `${flat ? 0 : 12 * node.depth}px`}}, toggle, name),
  ...(DATA.traced ? [
    ...Object.keys(COLUMNS).map(key => make('td', {}, figureText(key, tally))),
    make('td', {}, make('div', {className: 'bar'}, ...barOf(parts, Math.max(most, tally.total)))),
  ] : []));
}

function showTree() {
  const word = byId('filter').value.toLowerCase();
  const nodes = !word ? visibleBelow(ROOT) : sorted([...state.tallies.keys()]
    .filter(node => `${node.path} ${node.owner}`.toLowerCase().includes(word)));
  const most = Math.max(...nodes.map(node => node === ROOT ? 0 : state.tallies.get(node).total));
  const columns = [['name', ['Cgroup']], ...(DATA.traced ? Object.entries(COLUMNS) : [])];
  const heads = columns.map(([key, [title]]) => {
    const falling = (key === 'name') === state.reversed;
    return make('th', {dataset: {key}, onclick() {
      state.reversed = state.sort === key && !state.reversed;
      state.sort = key;
      showTree();
    }, ariaSort: state.sort !== key ? null : falling ? 'descending' : 'ascending'},
    make('button', {}, title + (state.sort !== key ? '' : falling ? ' ↓' : ' ↑')));
  });
  byId('tree').replaceChildren(make('tr', {}, ...heads, make('th', {}, DATA.traced ? 'Cause' : '')),
    ...nodes.slice(0, MAX_TREE_ROWS).map(node => treeRow(node, Boolean(word), most)));
  byId('tree-note').textContent = nodes.length > MAX_TREE_ROWS ?
    `${nodes.length - MAX_TREE_ROWS} more rows; sort or filter to reach them.` : '';
}

/** The chosen cgroup's leaves, or if it is one itself, it and the worst of all the others. */
function showMatrix() {
  const total = node => state.tallies.get(node).total;
  const leaves = leavesOf(state.node.line < 0 ? state.node : ROOT).filter(total)
    .sort((a, b) => (b === state.node) - (a === state.node) || total(b) - total(a))
    .slice(0, MATRIX_ROWS);
  const shares = new Tally();
  for (const leaf of leaves) {
    state.tallies.get(leaf).culprits.forEach((wait, line) =>
      shares.addCulprit(line, wait / total(leaf) * (leaf === state.node ? MATRIX_ROWS : 1)));
  }
  const named = leaves.length ? topCulprits(leaves[0], shares, MATRIX_CULPRITS) : [];
  const titles = [...named.map(line => DATA.lines[line].label), 'others', 'itself', 'quota (est.)',
    'idle', 'unknown'];
  const cell = ({wait, color}, column, whole) => {
    const shade = Math.round(30 + 200 * wait / whole).toString(16);
    return make('td', {title: formatDuration(wait), style: !wait ? {} : {
      background: (column < named.length ? CULPRIT_COLORS[0] : color) + shade,
      color: wait > whole * 0.6 && column !== named.length ? '#fff' : ''}},
    wait ? formatShare(wait, whole) : '');
  };
  byId('matrix').replaceChildren(
    make('tr', {}, make('th', {}, 'Waiting ↓  behind →'),
      ...titles.map(title => make('th', {title}, title))),
    ...leaves.map(leaf => make('tr', {className: leaf === state.node ? 'selected' : '',
      onclick: () => chooseNode(leaf)}, make('td', {title: leaf.path}, leaf.label),
    ...blameParts(leaf, state.tallies.get(leaf), named)
      .map((part, column) => cell(part, column, total(leaf))))));
}

/** @returns {[number, number]} the range in nanoseconds */
function chosenTime() {
  return state.range ? [DATA.bins[state.range[0]][0], binEnd(state.range[1])] : [0, SPAN];
}

function showWorst() {
  const [from, to] = chosenTime();
  const waits = DATA.worst.filter(({line, start, wait}) => isWithin(LEAVES[line], state.node) &&
    (!state.range || (start + wait >= from && start + wait < to))).slice(0, 5);
  const row = (tag, ...cells) => make('tr', {}, ...cells.map(text => make(tag, {}, text)));
  byId('worst').replaceChildren(
    waits.length ? row('th', 'Wait', 'From', 'Thread', 'What had the CPU meanwhile') :
      row('td', 'None of them is in this range.'),
    ...waits.map(({start, wait, thread, meanwhile}) =>
      row('td', formatDuration(wait), formatTime(start, 6), thread, meanwhile)));
}

/** @param {Tally} tally @returns {string} what limits the figures */
function limitsText(tally) {
  const [from, to] = chosenTime();
  const idle = tally.causes[CAUSES.indexOf('idle')];
  return [
    DATA.noWakeups && 'Preemption waits only.',
    DATA.gaps.some(([start, end, paused]) => !paused && end > start && start < to && end > from) &&
      'Gaps touch this range, so counts and totals are too low.',
    (tally.maxCensored > tally.max || tally.unmeasured + tally.censored > tally.waits / 100) &&
      'Unmeasured and censored waits are in no percentile; ≥ marks a lower bound.',
    DATA.lines.at(-1).whole && state.node.line < 0 && state.node !== ROOT &&
      'The page has no room for every cgroup: some of its own may be in "(other cgroups)".',
    tally.coarse && 'To keep the page small, its percentiles over time are within 12% (≈).',
    DATA.noQuotas && idle > tally.total / 4 && tally.max >= 10e6 &&
      'Waits on an idle CPU usually mean a CPU quota, but the input has no quota data.',
  ].filter(Boolean).join(' ');
}

/** @param {number[]} named the culprits that have a color */
function showFigures(named) {
  const tally = state.tallies.get(state.node);
  const figure = (key, title, value, text) =>
    make('div', {}, make('dt', {}, title), make('dd', {dataset: {key, value}}, text));
  const parts = blameParts(state.node, tally, named).filter(part => part.wait);
  byId('figures').replaceChildren(
    ...Object.entries(COLUMNS).map(([key, [title, valueOf]]) =>
      figure(key, title, valueOf(tally), figureText(key, tally))),
    ...['unmeasured', 'censored'].filter(key => tally[key])
      .map(key => figure(key, key, tally[key], formatCount(tally[key]))));
  byId('bar').replaceChildren(...barOf(parts, tally.total));
  byId('causes').replaceChildren(...parts.map(({name, color, wait}) =>
    legendItem(color, `${formatShare(wait, tally.total)} ${name}`, {name, wait})));
  byId('limits').textContent = limitsText(tally);
}

/** @param {?Range} range */
function drawCharts(range) {
  for (const [, draw] of state.charts) draw().finish(range);
}

/**
 * Lets the pointer read a chart's bins and drag over them.
 * @param {HTMLCanvasElement} canvas @param {() => Chart} draw
 * @param {(bin: number) => string[]} describe
 */
function addChart(canvas, draw, describe) {
  const tip = byId('tip');
  let anchor = null;
  const dragged = event => [anchor, binAt(canvas, event)].sort((a, b) => a - b);
  state.charts.push([canvas, draw]);
  canvas.onpointerdown = event => {
    anchor = binAt(canvas, event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    const bin = binAt(canvas, event);
    if (anchor !== null) drawCharts(dragged(event));
    tip.textContent = [formatTime(DATA.bins[bin][0], 3), ...describe(bin)].join('\n');
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
  };
  canvas.onpointerup = event => anchor !== null && chooseRange(dragged(event));
  canvas.onpointerleave = () => { tip.hidden = true; };
}

/** @param {number[]} named the culprits that have a color */
function addWaitCharts(named) {
  const {bins, node} = state;
  const parts = bins.map(tally => blameParts(node, tally, named).filter(part => part.wait));
  const series = PERCENTILES.map(([, permille]) => bins.map(tally => tally.percentile(permille)));
  const scale = logScale(Math.min(...bins.map(t => t.min)), Math.max(...bins.map(t => t.max)));
  const lengths = bin => [`${formatCount(bins[bin].waits)} waits`,
    ...PERCENTILES.map(([name], i) => `${name} ${formatDuration(series[i][bin])}`)];
  addChart(byId('stack'), () => drawStack(byId('stack'), parts),
    bin => parts[bin].map(({name, wait}) => `${formatDuration(wait)} ${name}`));
  addChart(byId('heat'), () => drawHeat(byId('heat'), bins, scale), lengths);
  addChart(byId('lines'), () => {
    const chart = new Chart(byId('lines'), scale);
    for (const i of [3, 0, 1, 2]) chart.line(PERCENTILES[i][2], series[i]);
    return chart;
  }, lengths);
}

function addCounterCharts() {
  const all = counterSeries(state.node, state.range ?? [0, DATA.bins.length - 1]);
  const summed = state.node.counted < 0 ? ['sum of the counted cgroups in it'] : [];
  const without = [];
  byId('counters').replaceChildren();
  all.forEach(({rates, rate, total, marks}, index) => {
    const {name, unit, gauge} = DATA.events[index];
    const words = DATA.marks.filter((word, mark) => marks & 1 << mark);
    const format = value => unit === 'ns' && !gauge ? `${formatCount(value / 1e9)} CPUs` :
      `${formatCount(value)}${unit && ' '}${unit}${gauge ? '' : '/s'}`;
    if (rates.every(Number.isNaN)) {
      if (total) words.unshift(formatCount(total));
      if (marks) without.push(`${name}: ${words.join(', ')}.`);
      return;
    }
    const canvas = make('canvas', {height: 76});
    byId('counters').append(make('h3', {dataset: {event: name, rate}}, `${name}: ${format(rate)}`,
      make('small', {}, [...words, ...summed].join(', '))), canvas);
    addChart(canvas, () => {
      const chart = new Chart(canvas, linearScale(Math.max(0, ...rates.filter(isFinite)), format));
      chart.line('#34506f', rates);
      return chart;
    }, bin => [format(rates[bin])]);
  });
  if (DATA.eventsLeftOut) without.push(`${DATA.eventsLeftOut} more events are in the database.`);
  byId('counters').append(make('p', {className: 'note'}, without.join(' ')));
}

function show() {
  const {node, range} = state;
  const named = topCulprits(node, state.tallies.get(node), CULPRIT_COLORS.length);
  byId('name').textContent = shortenIds(node.path);
  byId('name').title = node.path;
  byId('owner').textContent = node.owner;
  byId('range').textContent = !DATA.bins.length ? '' : chosenTime()
    .map(ns => formatTime(ns, SPAN < 600e9 ? 3 : 0)).join(' to ') + (DATA.epoch ? ' UTC' : '');
  byId('reset').hidden = !range;
  showTree();
  showMatrix();
  showWorst();
  showFigures(named);
  state.charts = [];
  if (!DATA.bins.length) return;
  if (DATA.traced) addWaitCharts(named);
  addCounterCharts();
  drawCharts(range);
}

/** @param {Cgroup} node */
function chooseNode(node) {
  state.node = node;
  state.bins = tallyBins(node);
  for (let above = node.parent; above; above = above.parent) above.open = true;
  show();
}

/** @param {?Range} range */
function chooseRange(range) {
  state.range = range && range[1] - range[0] + 1 < DATA.bins.length ? range : null;
  state.tallies = tallyTree(state.range);
  byId('tip').hidden = true;
  show();
}

function showFindings() {
  byId('findings').append(...DATA.findings.map(({text, detail, line}) => {
    const node = LEAVES[line];
    const parts = !node ? [] :
      blameParts(node, state.tallies.get(node), topCulprits(node, state.tallies.get(node), 1));
    const color = parts.sort((a, b) => b.wait - a.wait)[0]?.color;
    return make(node ? 'button' : 'div', {className: 'finding', style: {borderLeftColor: color},
      onclick: node && (() => chooseNode(node))}, make('b', {}, text), make('span', {}, detail));
  }));
}

function start() {
  buildTree();
  state.tallies = tallyTree(null);
  document.body.classList.toggle('untraced', !DATA.traced);
  byId('heading').textContent = DATA.heading;
  byId('caveats').textContent = DATA.caveats;
  byId('gap-note').textContent = [
    DATA.gaps.some(gap => !gap[2]) && 'Yellow marks gaps in the data.',
    DATA.gaps.some(gap => gap[2]) && 'Gray above a chart marks where tracing paused.',
  ].filter(Boolean).join(' ');
  byId('percentiles').append(...PERCENTILES.map(([name, , color]) => legendItem(color, name)));
  byId('filter').oninput = showTree;
  byId('reset').onclick = () => chooseRange(null);
  addEventListener('resize', () => drawCharts(state.range));
  showFindings();
  chooseNode(LEAVES[DATA.findings[0]?.line] ?? ROOT);
}

start();
