// SPDX-License-Identifier: Apache-2.0
// Charts over time. They are SVG that stretches, with labels in HTML, so the style sheet alone
// adapts them to the width and the theme.
import {mostOf, overlap, spanOf, sumOf} from './data.mjs';
import {byId, drawing, fill, make} from './dom.mjs';
import {formatSpan} from './format.mjs';
import {boxPath, sideBySide, timeScale} from './scales.mjs';

/**
 * @typedef {import('./data.mjs').Span} Span
 * @typedef {import('./scales.mjs').Scale} Scale
 * @typedef {Span & {kind: string}} Band a stretch of time that is marked across a chart
 * @typedef {{color: string, values: number[]}} Layer of a stack, with a value for each bin
 */

/** @param {Scale} time @param {Span} span @returns {string} a style that places a box there */
export function placed(time, {start, end}) {
  return `left:${100 * time.at(start)}%;width:${100 * (time.at(end) - time.at(start))}%`;
}

/** @param {Scale} time @returns {HTMLElement} */
export function timeAxis(time) {
  return make('div', {class: 'axis', 'aria-hidden': 'true'},
    ...time.ticks.filter(([ns]) => time.at(ns) > 0.03 && time.at(ns) < 0.96).map(([ns, text]) =>
      make('span', {style: `left:${100 * time.at(ns)}%`}, text)));
}

/**
 * Only a single host's holes are holes in a sum.
 * @param {import('./data.mjs').Host[]} hosts @returns {Band[]}
 */
export function missingBands(hosts) {
  const holes = hosts.length === 1 ? hosts[0].holes : [];
  return [...holes.map(hole => ({...hole, kind: 'hole'})),
    ...hosts.flatMap(host => host.gaps.map(gap => ({...gap, kind: 'loss'})))];
}

/** @param {Layer[]} layers @returns {number} the height of the highest stack */
export function highestStack(layers) {
  return mostOf((layers[0]?.values ?? []).map((_, bin) =>
    sumOf(layers.map(layer => layer.values[bin]))));
}

/** @param {Element} plot @param {PointerEvent} event @param {Span} span @returns {number} */
export function timeAt(plot, event, {start, end}) {
  const box = plot.getBoundingClientRect();
  return start + (end - start) * (event.clientX - box.left) / box.width;
}

/** @param {HTMLElement} plot @param {(event: PointerEvent) => string[]} describe */
export function addTip(plot, describe) {
  const tip = byId('tip');
  /** @param {PointerEvent} event */
  const show = event => {
    fill(tip, describe(event).join('\n'));
    tip.hidden = false;
    const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
    const above = event.clientY - tip.offsetHeight - 18;
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${above > 0 ? above : event.clientY + 18}px`;
  };
  plot.addEventListener('pointerdown', show);
  plot.addEventListener('pointermove', show);
  plot.addEventListener('pointerleave', event => { tip.hidden ||= event.pointerType !== 'touch'; });
}

/** What the charts of one cgroup share: the time axis, the marks, and the way to choose a range. */
export class TimeCharts {
  /**
   * @param {import('./address.mjs').Page} page @param {Span[]} bins @param {Band[]} bands
   * @param {(from: number, to: number) => void} [choose] takes the bins at the ends of a drag
   */
  constructor(page, bins, bands, choose) {
    this.page = page;
    this.span = spanOf(bins);
    this.bins = sideBySide(bins);
    this.time = timeScale(page.data, this.span);
    this.bands = bands.filter(band => overlap({...band, end: band.end + 1}, this.span));
    this.choose = choose;
  }

  /** @param {number} ns @returns {number} */
  binAt(ns) { return Math.max(this.bins.findLastIndex(bin => bin.start <= ns), 0); }

  /** @param {Scale} scale @param {Layer[]} layers @returns {[string, string][]} */
  stack(scale, layers) {
    const heights = this.bins.map(() => 0);
    return layers.map(({color, values}) => [color, values.map((value, bin) =>
      boxPath(this.time, this.bins[bin], scale.at(heights[bin]), scale.at(heights[bin] += value)),
    ).join('')]);
  }

  /** A click or a tap only reads a value. @param {HTMLElement} plot */
  addDrag(plot) {
    const brush = plot.appendChild(make('i', {class: 'band brush', hidden: ''}));
    /** @type {?PointerEvent} */
    let down = null;
    /** @param {PointerEvent} from @param {PointerEvent} to @returns {number[]} */
    const ends = (from, to) => [from, to]
      .map(event => this.binAt(timeAt(plot, event, this.span))).sort((a, b) => a - b);
    plot.onpointerdown = event => {
      down = event;
      plot.setPointerCapture(event.pointerId);
    };
    plot.onpointermove = event => {
      if (!down || (brush.hidden && Math.abs(event.clientX - down.clientX) < 5)) return;
      const [first, last] = ends(down, event);
      brush.style.cssText = placed(this.time, spanOf(this.bins, {first, last}));
      brush.hidden = false;
    };
    plot.onpointerup = plot.onpointercancel = event => {
      if (down && !brush.hidden && event.type === 'pointerup') {
        const [first, last] = ends(down, event);
        this.choose?.(first, last);
      }
      down = null;
      brush.hidden = true;
    };
  }

  /**
   * @param {[string, string][]} paths @param {(bin: number) => string[]} describe
   * @param {Band[]} [bands]
   * @returns {HTMLElement} without axes
   */
  plot(paths, describe, bands = this.bands) {
    const plot = make('div', {class: 'plot'}, drawing(paths), ...bands.map(band =>
      make('i', {class: `band ${band.kind}`, style: placed(this.time, band)})));
    addTip(plot, event => {
      const ns = timeAt(plot, event, this.span);
      const bin = this.binAt(ns);
      const recorded = ns <= this.bins[bin].end &&
        !bands.some(band => band.kind === 'hole' && band.start < ns && ns < band.end);
      const lossy = bands.some(band => band.kind === 'loss' && overlap(band, this.bins[bin]));
      return !recorded ? ['Not recorded'] : [
        formatSpan(this.page.data, this.bins[bin], this.page.dated), ...describe(bin),
        ...(lossy ? ['Events were lost: these are lower bounds.'] : [])];
    });
    if (this.choose) this.addDrag(plot);
    return plot;
  }

  /**
   * @param {string} name its class @param {string} label what a screen reader says
   * @param {Scale} scale @param {[string, string][]} paths
   * @param {(bin: number) => string[]} describe
   * @returns {HTMLElement}
   */
  chart(name, label, scale, paths, describe) {
    const grid = scale.ticks.map(([value]) => `M0 ${1000 - 1000 * scale.at(value)}H1000`).join('');
    return make('div', {class: `chart ${name}`, role: 'img', 'aria-label': label},
      make('div', {class: 'levels'}, ...scale.ticks.map(([value, text]) =>
        make('span', {style: `bottom:${100 * scale.at(value)}%`}, text))),
      this.plot([['grid', grid], ...paths], describe), timeAxis(this.time));
  }
}
