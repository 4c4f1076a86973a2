// SPDX-License-Identifier: Apache-2.0
// Charts over time, on canvases. All share the time axis, the gaps and the chosen range.

/** @typedef {{at: (value: number) => number, ticks: [number, string][]}} Scale 0 to 1, upward */

const MARGIN = {left: 74, right: 8, top: 8, bottom: 18};
const SPAN = Math.max(1, ...DATA.bins.map(bin => bin[1]));

/** @param {number} bin @returns {number} where it ends, short of the next one */
function binEnd(bin) {
  const [start, end] = DATA.bins[bin];
  return Math.min(end > start ? end : SPAN, DATA.bins[bin + 1]?.[0] ?? SPAN);
}

/** @param {number} most @param {(value: number) => string} format @returns {Scale} */
function linearScale(most, format) {
  const power = 10 ** Math.floor(Math.log10(most || 1));
  const top = power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find(step => step * power >= most);
  return {at: value => value / top, ticks: [0, top / 2, top].map(v => [v, format(v)])};
}

/** @param {number} least @param {number} most @returns {Scale} of durations */
function logScale(least, most) {
  const low = Math.floor(Math.log10(Math.max(Math.min(least, most), 1000)));
  const high = Math.max(Math.ceil(Math.log10(most || 1)), low + 1);
  const ticks = [];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 6)) {
    ticks.push([10 ** power, formatDuration(10 ** power).replace(/\.0+ /, ' ')]);
  }
  return {at: ns => Math.max(Math.log10(ns || 1) - low, 0) / (high - low), ticks};
}

class Chart {
  /** Draws the axes afresh. @param {HTMLCanvasElement} canvas @param {Scale} scale */
  constructor(canvas, scale) {
    const height = Number(canvas.dataset.height ??= canvas.height);
    canvas.style.height = `${height}px`;
    this.scale = scale;
    this.width = canvas.clientWidth - MARGIN.left - MARGIN.right;
    this.height = height - MARGIN.top - MARGIN.bottom;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    this.pen = canvas.getContext('2d');
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(MARGIN.left, MARGIN.top);
    this.pen.font = '11px system-ui, sans-serif';
    this.pen.textBaseline = 'middle';
    for (const [value, text] of scale.ticks) {
      this.box('#e6e9ee', 0, this.width, this.y(value), this.y(value) + 1);
      this.text(text, -6, this.y(value), 'right');
    }
    this.drawTimeAxis();
  }

  /** @param {number} ns @returns {number} */
  x(ns) { return Math.round(Math.min(Math.max(ns / SPAN, 0), 1) * this.width); }

  /** @param {number} value @returns {number} */
  y(value) { return Math.round(this.height * (1 - Math.min(this.scale.at(value), 1))); }

  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  text(text, x, y, align) {
    this.pen.fillStyle = '#5b6675';
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  /**
   * @param {string} color
   * @param {number} left @param {number} right @param {number} top @param {number} bottom
   */
  box(color, left, right, top, bottom) {
    this.pen.fillStyle = color;
    this.pen.fillRect(left, top, right - left, bottom - top);
  }

  /** @param {string} color @param {number} bin @param {number} low @param {number} high */
  bar(color, bin, low, high) {
    const left = this.x(DATA.bins[bin][0]);
    this.box(color, left, Math.max(this.x(binEnd(bin)), left + 1), this.y(high), this.y(low));
  }

  /** Steps, broken where a bin has no value. @param {string} color @param {number[]} values */
  line(color, values) {
    const pen = this.pen;
    pen.beginPath();
    values.forEach((value, bin) => {
      if (Number.isNaN(value)) return;
      const left = this.x(DATA.bins[bin][0]);
      pen[Number.isFinite(values[bin - 1]) ? 'lineTo' : 'moveTo'](left, this.y(value));
      pen.lineTo(Math.max(this.x(binEnd(bin)), left + 1), this.y(value));
    });
    pen.strokeStyle = color;
    pen.lineWidth = 1.6;
    pen.stroke();
  }

  drawTimeAxis() {
    const room = Math.max(this.width / 120, 1);
    const steps = [1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120,
      300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400].map(seconds => seconds * 1e9);
    const step = steps.find(ns => SPAN / ns <= room) ?? Math.ceil(SPAN / room / 864e11) * 864e11;
    const first = Number((BigInt(step) - BigInt(DATA.origin) % BigInt(step)) % BigInt(step));
    for (let ns = first; ns <= SPAN; ns += step) {
      const x = this.x(ns);
      const text = formatTime(ns, step < 1e9 ? 3 : 0);
      this.box('#8a94a3', x, x + 1, this.height, this.height + 4);
      this.text(DATA.epoch && step >= 60e9 ? text.slice(0, -3) : text, x, this.height + 12,
        x > this.width - 40 ? 'right' : 'center');
    }
  }

  /** Marks the gaps, and fades what lies outside the range. @param {?Range} range */
  finish(range) {
    for (const [start, end, paused] of DATA.gaps) {
      const left = this.x(start);
      const right = Math.max(this.x(end), left + (paused ? 1 : 2));
      this.box(paused ? '#aab2bd' : '#e0a400', left, right, -MARGIN.top, -MARGIN.top + 4);
      if (!paused) this.box('#f5c21b55', left, right, -MARGIN.top, this.height);
    }
    if (!range) return;
    const [left, right] = [this.x(DATA.bins[range[0]][0]), this.x(binEnd(range[1]))];
    this.box('#ffffffb8', 0, left, -2, this.height);
    this.box('#ffffffb8', right, this.width, -2, this.height);
    for (const x of [left, right]) this.box('#1c2430', x - 0.5, x + 0.5, 0, this.height);
  }
}

/** @param {HTMLCanvasElement} canvas @param {PointerEvent} event @returns {number} */
function binAt(canvas, event) {
  const box = canvas.getBoundingClientRect();
  const ns = SPAN * (event.clientX - box.left - MARGIN.left) /
    (box.width - MARGIN.left - MARGIN.right);
  return Math.max(DATA.bins.findLastIndex(bin => bin[0] <= ns), 0);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {{color: string, wait: number}[][]} parts of each bin
 * @returns {Chart} of the wait for each second that a host was traced
 */
function drawStack(canvas, parts) {
  const rate = (wait, bin) => DATA.bins[bin][2] ? wait * 1e9 / DATA.bins[bin][2] : 0;
  const totals = parts.map((list, bin) => rate(list.reduce((sum, {wait}) => sum + wait, 0), bin));
  const chart = new Chart(canvas, linearScale(Math.max(...totals, 2),
    ns => ns ? `${formatDuration(ns).replace(/\.0+ /, ' ')}/s` : '0'));
  parts.forEach((list, bin) => {
    let low = 0;
    for (const {color, wait} of list) chart.bar(color, bin, low, low += rate(wait, bin));
  });
  return chart;
}

/** @param {HTMLCanvasElement} canvas @param {Tally[]} bins @param {Scale} scale @returns {Chart} */
function drawHeat(canvas, bins, scale) {
  const band = BUCKETS_PER_POWER / 2;
  const chart = new Chart(canvas, scale);
  const columns = bins.map(({buckets}) => {
    const counts = [];
    buckets.forEach((count, bucket) => {
      const row = Math.floor(bucket / band);
      if (count) counts[row] = (counts[row] ?? 0) + count;
    });
    return counts;
  });
  const most = columns.reduce((a, counts) => counts.reduce((b, c) => Math.max(b, c), a), 1);
  columns.forEach((counts, bin) => counts.forEach((count, row) => {
    const light = 86 - 64 * Math.log(count) / Math.log(most + 1);
    chart.bar(`hsl(215 70% ${light}%)`, bin, bucketLow(row * band),
      Math.max(bucketLow((row + 1) * band), 1.4 * scale.ticks[0][0]));
  }));
  return chart;
}
