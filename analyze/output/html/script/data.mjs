// SPDX-License-Identifier: Apache-2.0
// What html.c writes into the page. Points in time are nanoseconds since Data.origin, a number
// that is named after a list is an index into it, and -1 is none.

/**
 * @typedef {{start: number, end: number}} Span
 *
 * @typedef {object} Clock
 * @property {string} origin nanoseconds, of which there are too many for a number
 * @property {boolean} epoch whether they count from 1970, and not on the trace's own clock
 *
 * @typedef {Span & {reason: string, count: number, lost: number, uncounted: boolean}} Gap
 *   One, or several close ones, of which some may have lost more than they tell.
 *
 * @typedef {object} Host
 * @property {string} name
 * @property {string} label
 * @property {number} node
 * @property {number[]} covered how long tracing was on in each bin
 * @property {number[]} lossy how much of that lay in gaps
 * @property {Span[]} holes when nothing was recorded
 * @property {Gap[]} gaps
 *
 * @typedef {object} RawNode
 * @property {'all'|'host'|'parent'|'cgroup'|'own'|'culprit'} kind as in tree.h
 * @property {number} parent
 * @property {number} host
 * @property {string} name its part of the path
 * @property {string} label
 * @property {string} owner
 * @property {number} line the node that holds its cells
 * @property {string} whole one cell for all the time; in base64, as are the next two
 * @property {string} cells
 * @property {string} counters
 *
 * @typedef {{name: string, unit: string, gauge: boolean}} CounterEvent
 * @typedef {Bound & {comm: string, pid: number, cgroup: string, node: number, realtime: boolean,
 *   pinned: boolean}} Process With the wait behind it.
 *
 * @typedef {object} Lanes What each CPU ran around one stretch in which a thread did not.
 * @property {Span & {thread: string, state: string, cpu: number}} focus
 * @property {Span} span
 * @property {{name: string, node: number, role: 'victim'|'culprit'|'other'}[]} threads
 * @property {string} runs in base64
 * @property {number} shortest how long a run had to be to find room, or 0
 * @property {number} horizon how long before the span a run may have begun, or 0 for any time
 * @property {number} minWait analyze's --min-wait
 *
 * @typedef {object} IncidentDetail
 * @property {number} id
 * @property {number} node
 * @property {number} host
 * @property {string} cgroup
 * @property {string} cause
 * @property {string} culprit
 * @property {number} delay
 * @property {number} p99 these two are 0 if not known
 * @property {number} usualP99
 * @property {string} text
 * @property {string} detail
 * @property {string} advice
 * @property {Span[]} bins of its own: before, during and after it
 * @property {number[]} covered
 * @property {string} cells
 * @property {Span} windows those that it touches, which the next two are about
 * @property {string} whole one cell
 * @property {Process[]} processes
 * @property {?Lanes} lanes
 * @typedef {Span & IncidentDetail} Incident
 *
 * @typedef {object} Figures
 * @property {string} heading
 * @property {string} caveats
 * @property {boolean} traced
 * @property {boolean} noQuotas
 * @property {boolean} noWakeups
 * @property {string[]} causes in the order of a cell's
 * @property {string[]} states likewise
 * @property {string[]} marks a word for each bit of a counter's marks
 * @property {CounterEvent[]} events
 * @property {Span[]} bins
 * @property {Host[]} hosts
 * @property {RawNode[]} nodes a parent comes before its children
 * @property {{text: string, detail: string, advice: string, node: number,
 *   lanes: ?Lanes}[]} findings
 * @property {Incident[]} incidents the worst first
 * @property {{node: number, start: number, wait: number, thread: string,
 *   meanwhile: string}[]} worst the longest first
 * @property {{host: string, time: number, text: string, count: number}[]} errors
 * @property {{cgroups: number, events: number, incidents: number, errors: number}} leftOut
 * @typedef {Clock & Figures} Data
 *
 * @typedef {{low: number, high: number}} Bound The true value is neither below nor above these.
 * @typedef {{first: number, last: number}} Range Of bins.
 */

/** @param {number} value @returns {Bound} */
export function exactly(value) { return {low: value, high: value}; }

/** @param {number[]} values @returns {number} */
export function sumOf(values) { return values.reduce((sum, value) => sum + value, 0); }

/** @param {number[]} values @returns {number} the greatest that is a number, and at least 0 */
export function mostOf(values) { return values.reduce((most, v) => v > most ? v : most, 0); }

/** @param {Span} a @param {Span} b @returns {boolean} */
export function overlap(a, b) { return a.start < b.end && b.start < a.end; }

/** @param {?Range} range null for all @param {number} bin @returns {boolean} */
export function inRange(range, bin) { return !range || (bin >= range.first && bin <= range.last); }

/** @param {Span[]} bins @param {?Range} [range] @returns {Span} */
export function spanOf(bins, range) {
  const taken = range ? bins.slice(range.first, range.last + 1) : bins;
  const start = taken[0]?.start ?? 0;
  return {start, end: taken.reduce((end, bin) => Math.max(end, bin.end), start)};
}
