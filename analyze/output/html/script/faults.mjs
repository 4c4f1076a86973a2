// SPDX-License-Identifier: Apache-2.0
// What went wrong while recording, and when.
import {byId, fill, paragraph, subheading, table, wrapped} from './dom.mjs';
import {formatCount, formatPlural, formatSpan, formatTime} from './format.mjs';

const MOST_GAPS = 200;
/** @type {Record<string, string>} */
const GAP_REASONS = {lost: 'the kernel’s ring was full', stalled: 'the recorder did not run',
  untraced: 'a CPU was not traced', dropped: 'the disk was too slow, or full',
  missing: 'a file is missing', damaged: 'the file is damaged'};

/** @param {import('./address.mjs').Page} page */
export function showFaults({data, dated}) {
  const gaps = data.hosts.flatMap(host => host.gaps.map(gap => ({...gap, host})))
    .sort((a, b) => a.start - b.start);
  const more = Math.max(gaps.length - MOST_GAPS, 0);
  byId('faults').hidden = !gaps.length && !data.errors.length;
  fill(byId('fault-lists'),
    gaps.length > 0 && subheading('Gaps in the trace'),
    gaps.length > 0 && table('gaps', ['When', 'Host', 'Why', 'Events lost'],
      gaps.slice(0, MOST_GAPS).map(gap => [formatSpan(data, gap, dated), wrapped(gap.host.label),
        (GAP_REASONS[gap.reason] ?? gap.reason) + (gap.count > 1 ? ` (${gap.count} gaps)` : ''),
        gap.lost ? `${gap.uncounted ? '≥ ' : ''}${formatCount(gap.lost)}` : 'not known'])),
    paragraph('note', more > 0 && `The view gaps has these and ${more} more.`),
    data.errors.length > 0 && subheading('Errors that recording outlived'),
    data.errors.length > 0 && table('errors', ['First', 'Host', 'What failed', 'How often'],
      data.errors.map(({time, host, text, count}) => [formatTime(data, time, 1e6, dated),
        wrapped(data.hosts.find(({name}) => name === host)?.label ?? host),
          wrapped(text), formatPlural(count, 'time')])),
    paragraph('note', data.leftOut.errors > 0 &&
      `The view errors has these and ${data.leftOut.errors} more.`));
}
