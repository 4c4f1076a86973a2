// SPDX-License-Identifier: Apache-2.0
// The modules of the page's script that need no browser.
import assert from 'node:assert/strict';
import {test} from 'node:test';

const [{readAddress, writeAddress}, {readCells, readCounterCells}, {counterOf}, format,
  scales, {Sum, bucketLow}, {buildTree, ownPart}] = await Promise.all(
  ['address', 'cells', 'counters', 'format', 'scales', 'sums', 'tree']
    .map(name => import(`../../analyze/output/html/script/${name}.mjs`)));

const S = 1e9;
const CLOCK = {origin: '1700000000000000000', epoch: true};
const BINS = [0, 1, 2, 3].map(second => ({start: second * S, end: (second + 1) * S}));

/** @param {number[]} values @returns {string} */
function varints(values) {
  const bytes = values.flatMap(value => {
    const digits = [];
    for (; value >= 128; value = Math.floor(value / 128)) digits.push(value % 128 + 128);
    return [...digits, value];
  });
  return Buffer.from(bytes).toString('base64');
}

/** @param {number} seed @returns {(below: number) => number} */
function randomFrom(seed) { return below => (seed = seed * 48271 % 2147483647) % below; }

/** @param {object} figures @returns {object} a cell */
function cell(figures) {
  return {bin: 0, waits: 0, total: 0, min: 0, max: 0, run: 0, unmeasured: 0, censored: 0,
    maxCensored: 0, causes: {neighbor: 0, self: 0}, states: {}, culprits: new Map(), cutoff: 0,
    width: 1, buckets: [], ...figures};
}

/** @param {number[]} waits behind each node @param {number} kept @returns {object} a cell */
function blamed(waits, kept) {
  const sorted = [...waits.entries()].sort((a, b) => b[1] - a[1]);
  const total = waits.reduce((a, b) => a + b);
  return cell({total, causes: {neighbor: total, self: 0}, culprits: new Map(sorted.slice(0, kept)),
    cutoff: sorted[kept]?.[1] ?? 0});
}

/** @param {object[]} nodes @returns {object} the data of a page */
function dataOf(nodes) {
  return {...CLOCK, bins: BINS, hosts: [{name: 'h', label: 'h'}], incidents: [], findings: [],
    marks: ['partial'], events: [{name: 'faults', unit: '', gauge: false}],
    nodes: [{kind: 'all', name: 'All cgroups', parent: -1}, ...nodes].map((node, line) =>
      ({kind: 'cgroup', parent: 0, host: -1, label: '', owner: '', counters: '',
        whole: '', line, ...node}))};
}

test('a cell is read back, with numbers past 32 bits', () => {
  const text = varints([7, 5, 2 ** 40, 1, 9, 300, 0, 1, 2, 2 ** 40, 77, 3, 1, 12, 500,
    2, 2, 2 * 4 + 1, 101, 2 * 1]);
  assert.deepEqual(readCells(text, {causes: ['neighbor'], states: ['running']}), [{
    bin: 7, waits: 5, total: 2 ** 40, min: 1, max: 9, run: 300, unmeasured: 0, censored: 1,
    maxCensored: 2, causes: {neighbor: 2 ** 40}, states: {running: 77}, cutoff: 3,
    culprits: new Map([[12, 500]]), width: 4, buckets: [400, 4, 404, 1]}]);
});

test('a counter is a whole number or a double', () => {
  const half = Buffer.from([1, 0, 0, 1, 9, 0, 0, 0, 0, 0, 0, 0, 0xe0, 0x3f]).toString('base64');
  assert.equal(readCounterCells(half)[0].value, 0.5);
  assert.equal(readCounterCells(varints([1, 0, 0, 1, 9, 1]))[0].value, 0);
});

test('every culprit lies within its bound, and a certain first is the first', () => {
  const random = randomFrom(1);
  const verdicts = new Set();
  for (let round = 0; round < 300; round++) {
    const bins = Array.from({length: 1 + random(5)}, () =>
      Array.from({length: 8}, (_, node) => random(node ? 100 : 400)));
    const truth = bins[0].map((_, node) => bins.reduce((total, waits) => total + waits[node], 0));
    const sum = new Sum(bins.map(waits => blamed(waits, 1 + random(8))));
    const {list, certain} = sum.culprits();
    for (const {node, low, high} of [...list, ...truth.map((_, i) => sum.behind(i))]) {
      assert.ok(low <= truth[node] && truth[node] <= high);
    }
    if (certain) assert.equal(truth[list[0].node], Math.max(...truth));
    const rest = sum.shares([list[0].node]).find(share => share.node < 0);
    const others = sum.total - truth[list[0].node];
    assert.ok(rest.low <= others && others <= rest.high);
    verdicts.add(certain);
  }
  assert.equal(verdicts.size, 2);
});

test('the culprit that is second in every bin is not hidden behind a false first', () => {
  const sum = new Sum([blamed([10, 0, 9], 1), blamed([0, 10, 9], 1)]);
  assert.equal(sum.culprits().certain, false);
  assert.equal(sum.mainShare().node, -1);
});

test('wide buckets bound the percentile of narrow ones', () => {
  const random = randomFrom(2);
  for (let round = 0; round < 100; round++) {
    const buckets = Array.from({length: 200}, () => 600 + random(500));
    const figures = {waits: 200, min: 0, max: S};
    const width = 2 ** (1 + random(6));
    const fine = new Sum([cell({...figures, buckets: buckets.flatMap(b => [b, 1])})]);
    const wide = new Sum([cell({...figures, width,
      buckets: buckets.flatMap(b => [b - b % width, 1])})]);
    const bucket = buckets.sort((a, b) => a - b)[197];
    const middle = Math.floor((bucketLow(bucket) + bucketLow(bucket + 1)) / 2);
    assert.deepEqual(fine.percentile(990), {low: middle, high: middle});
    const {low, high} = wide.percentile(990);
    assert.ok(low <= middle && middle <= high && high <= 2 * low);
  }
});

test('a censored wait makes the longest a lower bound', () => {
  const longest = new Sum([cell({waits: 1, max: 5e6, maxCensored: 8e8})]).longest();
  assert.equal(format.formatBound(longest, format.formatDuration), '≥ 800 ms');
});

test('figures have one spelling', () => {
  const clock = {name: 'task-clock', unit: 'ns', gauge: false};
  assert.deepEqual([
    ...[0, 999, 999.6, 12345, 999.6e6, 150e9, 7200e9, NaN].map(format.formatDuration),
    ...[[4.2e6, 4.7e6], [9e5, 1.1e6], [0, 2e3], [1e6, 1.001e6]].map(([low, high]) =>
      format.formatBound({low, high}, format.formatDuration)),
    ...[[12, 14], [0.1, 0.2], [0.1, 3], [99.9, 99.9]].map(([low, high]) =>
      format.formatBoundShare({low, high}, 100)),
    format.formatEventRate(clock, 980e6), format.formatEventTotal(clock, 980e6),
    format.formatEventRate({unit: '', gauge: false}, 4450),
    format.formatEventRate({unit: 'Bytes', gauge: true}, 4.1e6),
  ], ['0', '999 ns', '1.00 us', '12.3 us', '1.00 s', '2.50 min', '2.00 h', '–',
    '4.20–4.70 ms', '900 us–1.10 ms', '≤ 2.00 us', '1.00 ms', '12–14%', '<1%', '≤ 3%', '>99%',
    '0.98 CPUs', '980 ms', '4450/s', '4.10 M Bytes']);
});

test('times are UTC, or seconds of the trace', () => {
  assert.deepEqual([format.formatTime(CLOCK, 1234567890, 1e3),
    format.formatTime(CLOCK, 0, 60 * S, true),
    format.formatTime({origin: '5000000000', epoch: false}, 25e7, 1e6)],
  ['22:13:21.234567', '11-14 22:13', '5.250 s']);
  assert.deepEqual(scales.timeScale(CLOCK, {start: 0, end: 180 * S}).ticks.slice(0, 2),
    [[10 * S, '22:13:30'], [40 * S, '22:14:00']]);
});

test('a line breaks where a bin has no value, and where no bin lies', () => {
  const time = scales.timeScale(CLOCK, {start: 0, end: 4 * S});
  const scale = scales.linearScale(1, String);
  assert.equal(scales.stepPath(time, scale, BINS, [1, 0, NaN, 1]), 'M0 0H250V1000H500M750 0H1000');
  assert.equal(scales.stepPath(time, scale, [BINS[0], BINS[3]], [1, 1]), 'M0 0H250M750 0H1000');
});

test('a name keeps the part that differs, and the filter knows it', () => {
  const pod = 'kubepods-burstable-pod5f1c20aa_1111_2222_3333_444455556666.slice';
  assert.equal(ownPart(`/${pod}`, '/kubepods-burstable.slice'), 'pod5f1c20aa….slice');
  const [, node] = buildTree(dataOf([{name: `/${pod}`, label: 'shop/web'}]));
  assert.deepEqual(['SHOP/WEB', 'pod5f1c20aa….slice', 'web 5f1c', 'web cart']
    .map(w => node.matches(w)),
    [true, true, true, false]);
});

test('a root that was counted for a moment does not stand for its descendants', () => {
  const counted = (...cells) =>
    varints(cells.flatMap(([bin, ns, value]) => [bin, 0, 0, 1, ns, value + 1]));
  const others = [{name: '/a', counters: counted([0, S, 100])},
    {name: '/b', counters: counted([0, S, 23])}];
  const rate = root => counterOf(
    buildTree(dataOf([{name: '/', counters: counted(root)}, ...others]))[0], 0, null).rate;
  assert.deepEqual([rate([0, 5e6, 22]), rate([0, S, 150])], [123, 150]);
});

test('an address holds the whole choice, whatever is in a name', () => {
  const data = {...dataOf([{name: '/a b&c=%2F#+'}, {name: '/d'}]),
    incidents: [{id: 4, node: 2}, {id: 9}]};
  const nodes = buildTree(data);
  const choice = {incident: data.incidents[1], node: nodes[1], range: {first: 1, last: 2},
    filter: 'x y', sort: '-p99', view: 'list'};
  assert.deepEqual(readAddress(data, nodes, writeAddress(data, choice)), {choice, unknown: ''});
  const stale = readAddress(data, nodes, '#cgroup=/gone&from=soon');
  assert.deepEqual([stale.unknown, stale.choice.node, stale.choice.range],
    ['cgroup /gone', nodes[2], null]);
});
