// SPDX-License-Identifier: Apache-2.0
// A lane for each CPU around one long wait, beneath a lane for the thread that waited.
import {readRuns} from './cells.mjs';
import {addTip, placed, timeAt, timeAxis} from './chart.mjs';
import {drawing, legend, make, paragraph, subheading} from './dom.mjs';
import {formatDuration, formatTime} from './format.mjs';
import {boxPath, offsetScale} from './scales.mjs';

/**
 * @typedef {import('./address.mjs').Page} Page
 * @typedef {import('./data.mjs').Lanes} Lanes
 * @typedef {import('./cells.mjs').Run} Run
 * @typedef {import('./scales.mjs').Scale} Scale
 */

const ROLE_NAMES = {victim: 'this cgroup', culprit: 'the culprit', other: 'other cgroups'};
const MOST_TALL_LANES = 16;
const LEAST_LABELED = 0.07; // of the width

/** @param {Page} page @param {{node: number}} thread @returns {string} */
function cgroupOf(page, {node}) { return page.nodes[node]?.label ?? 'a cgroup left out'; }

/**
 * @param {Page} page @param {Lanes} lanes @param {Scale} time @param {number} cpu
 * @param {Run[]} runs @returns {HTMLElement}
 */
function cpuLane(page, {threads, span, focus}, time, cpu, runs) {
  const paths = Object.keys(ROLE_NAMES).map(role => /** @type {[string, string]} */ ([
    `run ${role}`, runs.filter(run => threads[run.thread].role === role)
      .map(run => boxPath(time, run, 0, 1)).join('')]));
  const labels = runs.filter(run => time.at(run.end) - time.at(run.start) >= LEAST_LABELED)
    .map(run => make('span', {class: threads[run.thread].role, style: placed(time, run)},
      threads[run.thread].name));
  const plot = make('div', {class: 'plot'}, drawing(paths), ...labels,
    make('i', {class: 'band focus', style: placed(time, focus)}));
  addTip(plot, event => {
    const ns = timeAt(plot, event, span);
    const run = runs.find(({start, end}) => start <= ns && ns <= end);
    if (!run) return [`CPU ${cpu}`, 'no run is shown here'];
    const whole = run.start > span.start && run.end < span.end;
    return [`CPU ${cpu}: ${threads[run.thread].name}`, cgroupOf(page, threads[run.thread]),
      `ran for ${whole ? '' : '≥ '}${formatDuration(run.end - run.start)}`];
  });
  return make('div', {class: `lane${cpu === focus.cpu ? ' chosen' : ''}`, 'data-cpu': cpu},
    make('span', {}, `CPU ${cpu}`), plot);
}

/** @param {Lanes} lanes @returns {import('./dom.mjs').Child} */
function blankNote({shortest, horizon, minWait}) {
  const omitted = [
    minWait && `the runs after waits under ${formatDuration(minWait)} (analyze --min-wait)`,
    horizon && `runs that began more than ${formatDuration(horizon)} earlier`,
    shortest && `runs of up to ${formatDuration(shortest)}, for lack of room`].filter(Boolean);
  return paragraph('note', omitted.length ?
    `Blank time need not be idle. Left out are ${omitted.join(', and ')}.` :
    'Blank time is idle, or a run whose start was not seen. So is a CPU without a lane.');
}

/**
 * @param {Page} page @param {Lanes} lanes
 * @returns {import('./dom.mjs').Child[]}
 */
export function lanesView(page, lanes) {
  const {focus, span, threads} = lanes;
  const runs = readRuns(lanes);
  const time = offsetScale(span, focus.start);
  const cpus = [...new Set([focus.cpu, ...runs.map(run => run.cpu)])].filter(cpu => cpu >= 0)
    .sort((a, b) => Number(b === focus.cpu) - Number(a === focus.cpu) || a - b);
  const length = formatDuration(focus.end - focus.start);
  const story = `${focus.thread} was ${focus.state} for ${length} from ` +
    formatTime(page.data, focus.start, 1e3, page.dated) +
    (focus.cpu < 0 ? '' : `, then got CPU ${focus.cpu}`);
  const items = Object.entries(ROLE_NAMES).flatMap(([color, name]) => {
    const thread = threads.find(({role}) => role === color);
    return thread ? [{color, name: color === 'other' ? name : cgroupOf(page, thread)}] : [];
  });
  return [
    subheading(focus.state === 'waiting' ? 'The CPUs around its worst wait' :
      `The CPUs around its longest time ${focus.state}`, story),
    make('div', {class: `lanes${cpus.length > MOST_TALL_LANES ? ' thin' : ''}`, role: 'img',
      'aria-label': `What each CPU ran. ${story}.`},
    make('div', {class: 'lane'}, make('span', {}, 'Thread'), make('div', {class: 'plot bare'},
      make('span', {class: `stretch ${focus.state}`, style: placed(time, focus)},
        `${focus.state} ${length}`))),
    ...cpus.map(cpu => cpuLane(page, lanes, time, cpu, runs.filter(run => run.cpu === cpu))),
    make('div', {class: 'lane'}, make('span'), timeAxis(time))),
    legend(items), blankNote(lanes)];
}
