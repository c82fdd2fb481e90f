// The strips of a plot, one above the other on one time axis: the series, each witness, and the score.
const AXIS_WIDTH = 58, RIGHT_MARGIN = 10, TOP_SCORE = 3;
const wasEnded = (alert) => !["", "superseded"].includes(alert.ended_by);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const dayLabel = new Intl.DateTimeFormat("en-GB", { timeZone: ZONE, day: "numeric", month: "short" });
const monthLabel = new Intl.DateTimeFormat("en-GB", { timeZone: ZONE, month: "short" });

function numberText(value, digits) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return Number(value.toPrecision(Math.min(digits, 6))).toExponential();
  return (value + 0).toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

function tickText(value) {
  const text = numberText(value, 12), compact = value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 12 });
  return text.length > 8 && Math.abs(value) > 1e5 && compact.length < text.length ? compact : text;
}

function markText(mark) {
  const what = { ignore: "ignored", accept: "accepted", visit: mark.visit_kind }[mark.action];
  return mark.author ? `${what} by ${mark.author}` : what;
}

function timeLabels(chart, times, axis, space, gap) {
  return times.map((time) => {
    const [date, clock] = moment(time).split(" ");
    if (gap >= 28 * DAY) return date.slice(5, 7) === "01" ? date.slice(0, 4) : monthLabel.format(time);
    return gap >= DAY || clock === "00:00" ? dayLabel.format(time) : clock;
  });
}

class Strip {
  constructor(role, name, label) {
    Object.assign(this, { role, name, readout: element("span", { className: "readout" }) });
    this.node = element("div", { className: `strip ${role}` }, element("p", {}, label, this.readout));
  }

  // `events` has the alerts and the marks to draw, and perhaps the alert whose `figures` to point out.
  draw(trace, view, events) {
    const width = this.node.clientWidth;
    if (!width) return;
    Object.assign(this, { trace, events });
    this.rows = [rowFrom(trace.time, view.from), rowFrom(trace.time, view.to + 1)];
    const height = { series: width < 500 ? 200 : 256, witness: 56, score: 64 }[this.role];
    const chart = (this.chart ??= new uPlot(this.options(width, height), [[], [], [], [], []], this.node));
    chart.batch(() => {
      if (chart.width !== width || chart.height !== height) chart.setSize({ width, height });
      if (this.drawn !== trace) chart.setData([trace.time, ...this.lines()], false);
      chart.setScale("x", { min: view.from, max: view.to });
      chart.setScale("y", this.range());
    });
    chart.redraw();
    this.drawn = trace;
  }

  remove() {
    this.chart?.destroy();
    this.chart = this.drawn = null;
  }

  // The band's top and bottom, the expectation, and the reading.
  lines() {
    const { time, high, low, expected, observed, score } = this.trace, none = time.map(() => null);
    if (this.role === "score") return [none, none, none, score.map((value) => value && Math.min(value, TOP_SCORE))];
    return this.role === "series" ? [high, low, expected, observed] : [none, none, none, observed];
  }

  // The readings and estimates in view. A wide band or a flagged reading may stretch the axis, but not flatten them.
  range() {
    const { observed, expected, low, high, flag, series } = this.trace;
    if (this.role === "score") return { min: -0.15, max: TOP_SCORE + 0.2 };
    if (series.states.length) return { min: -0.3, max: series.states.length - 0.7 };
    const core = [Infinity, -Infinity], outer = [Infinity, -Infinity];
    const widen = (ends, value) => value === null || ((ends[0] = Math.min(ends[0], value)), (ends[1] = Math.max(ends[1], value)));
    for (let row = this.rows[0]; row < this.rows[1]; row++) {
      widen(flag[row] ? outer : core, observed[row]);
      if (this.role === "series") widen(core, expected[row]), widen(outer, low[row]), widen(outer, high[row]);
    }
    let [min, max] = core[0] <= core[1] ? core : outer[0] <= outer[1] ? outer : [0, 1];
    const room = max - min || Infinity;
    [min, max] = [Math.min(min, Math.max(outer[0], min - room)), Math.max(max, Math.min(outer[1], max + room))].map((end) => clamp(end, -1e30, 1e30));
    const margin = max - min > Math.max(Math.abs(max) * 1e-11, 1e-15) ? (max - min) * 0.08 : Math.max(Math.abs(max) * 0.01, 1);
    return { min: min - margin, max: max + margin };
  }

  options(width, height) {
    const axis = { stroke: () => colour("muted"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: () => colour("grid"), width: 1 } };
    const line = (name, lineWidth) => ({ stroke: () => colour(name), width: lineWidth, points: { show: false } });
    const { states } = this.trace.series, isTop = this.role === "series", scale = { auto: false, range: (chart, min, max) => [min, max] };
    const values = { ...axis, size: AXIS_WIDTH, gap: 4, space: isTop ? 34 : 15, values: (chart, ticks) => ticks.map(tickText) };
    if (this.role === "score") Object.assign(values, { splits: () => [0, 1, 2, 3], values: () => ["0", "1", "2", "3+"] });
    else if (states.length) Object.assign(values, { splits: () => [...states.keys()].filter((i) => i % Math.ceil((states.length * 16) / height) === 0), values: (chart, ticks) => ticks.map((i) => states[i].slice(0, 9)) });
    const reading = line(isTop ? "ink" : "muted", 1.4);
    if (states.length && this.role !== "score") reading.paths = uPlot.paths.stepped({ align: 1 });
    return {
      width, height, ms: 1, padding: [6, RIGHT_MARGIN, isTop ? 0 : 6, 0],
      tzDate: (time) => uPlot.tzDate(new Date(time), ZONE),
      legend: { show: false }, cursor: { show: false }, select: { show: false },
      scales: { x: scale, y: scale },
      axes: [{ ...axis, size: isTop ? 26 : 0, space: width < 500 ? 52 : 76, values: isTop ? timeLabels : () => [] }, values],
      series: [{}, line("blue", 0), line("blue", 0), line("blue", 1.2), reading],
      bands: [{ series: [1, 2], fill: () => `${colour("blue")}2b` }],
      hooks: { drawAxes: [() => this.paint(this.paintPeriods)], draw: [() => this.paint(this.paintPoints)] },
    };
  }

  // Runs `painter` with a brush that works in CSS pixels and stays inside the plot.
  paint(painter) {
    const { chart } = this, { ctx, bbox } = chart, ratio = uPlot.pxRatio;
    if (chart.scales.y.min == null) return;
    const width = bbox.width / ratio, height = bbox.height / ratio;
    ctx.save();
    ctx.setTransform(ratio, 0, 0, ratio, bbox.left, bbox.top);
    ctx.beginPath();
    ctx.rect(-4, -4, width + 8, height + 8);
    ctx.clip();
    const x = (time) => chart.valToPos(time, "x"), y = (value) => clamp(chart.valToPos(value, "y"), 0, height);
    const rule = (name, dashes, x0, y0, x1, y1) => {
      Object.assign(ctx, { strokeStyle: colour(name), lineWidth: 1 }).setLineDash(dashes);
      ctx.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    };
    painter.call(this, { ctx, x, y, width, height, rule });
    ctx.restore();
  }

  paintPeriods({ ctx, x, y, width, height, rule }) {
    const shade = (fill, start, end) => {
      const left = Math.max(x(start), 0), right = Math.min(end ? x(end) : width, width);
      ctx.fillStyle = fill;
      if (right >= left) ctx.fillRect(left, 0, Math.max(right - left, 2), height);
    };
    for (const alert of this.events.alerts) {
      shade(`${colour(wasEnded(alert) ? "amber" : "red")}1f`, alert.since, alert.resolved);
      rule("red", [3, 4], x(alert.fired), 0, x(alert.fired), height);
    }
    for (const mark of this.events.marks) {
      if (mark.action === "ignore") shade(`${colour("violet")}1c`, mark.start, mark.end);
      rule("violet", [], x(mark.start), 0, x(mark.start), height);
    }
    if (this.role === "score") rule("red", [3, 4], 0, y(1), width, y(1));
  }

  paintPoints({ ctx, x, y, width, rule }) {
    const { time, flag } = this.trace, shown = this.chart.data[4], [first, stop] = this.rows;
    const dots = new Path2D(), crosses = new Path2D(), sparse = stop - first < width / 12;
    const ring = (path, a, b, radius) => (path.moveTo(a + radius, b), path.arc(a, b, radius, 0, 7));
    for (let row = first; row < stop; row++) {
      if (shown[row] === null) continue;
      if (flag[row] && this.role !== "score") crosses.addPath(new Path2D(`M${x(time[row]) - 3} ${y(shown[row]) - 3}l6 6m0 -6l-6 6`));
      else if (sparse || (shown[row - 1] == null && shown[row + 1] == null)) ring(dots, x(time[row]), y(shown[row]), 1.7);
    }
    Object.assign(ctx, { fillStyle: colour(this.role === "series" ? "ink" : "muted"), strokeStyle: colour("amber"), lineWidth: 1.6 }).setLineDash([]);
    ctx.fill(dots);
    ctx.stroke(crosses);
    if (this.role !== "series") return;
    const { figures, marks } = this.events;
    if (figures?.observed != null) {
      const at = x(figures.updated ?? figures.fired), ends = [figures.observed, figures.expected ?? figures.observed].map(y), rings = new Path2D();
      rule("red", [], at, ends[0], at, ends[1]);
      for (const end of ends) ring(rings, at, end, 3.5);
      ctx.lineWidth = 1.6;
      ctx.stroke(rings);
    }
    Object.assign(ctx, { fillStyle: colour("violet"), font: "600 11px system-ui, sans-serif", textAlign: "left", textBaseline: "top" });
    const taken = [-Infinity, -Infinity, -Infinity]; // where each line of labels ends
    for (const mark of marks) {
      const text = markText(mark).slice(0, 40), length = ctx.measureText(text).width;
      const left = clamp(x(mark.start) + 4, 2, width - length), line = taken.findIndex((end) => end < left);
      if (line < 0) continue;
      ctx.fillText(text, left, 2 + 13 * line);
      taken[line] = left + length + 6;
    }
  }

  // Says what this strip has at `time`, if it has a step within `reach` of it.
  read(time, reach) {
    if (!this.trace) return;
    const { observed, expected, low, high, score, flag, series, flag_reasons } = this.trace;
    const row = this.nearest(time), near = row !== null && Math.abs(this.trace.time[row] - time) <= reach;
    const gap = near && (high[row] - low[row] || Math.abs(observed[row] - expected[row]));
    const enough = (value) => clamp(Math.ceil(Math.log10(Math.abs(value) / gap)) + 2 || 4, 2, 12);
    const amount = (value, digits) => series.states[Math.round(value)] ?? `${numberText(value, digits)} ${series.unit}`.trim();
    const words = [];
    if (this.role === "score") words.push(near && score[row] !== null ? score[row].toFixed(2) : "none");
    else words.push(near && observed[row] !== null ? `reads ${amount(observed[row], Math.max(7, enough(observed[row])))}` : "no reading");
    if (this.role !== "score" && near && flag[row]) words.push(`flagged: ${flag_reasons[flag[row]]}`);
    if (this.role === "series" && near && expected[row] !== null) {
      const band = low[row] === null || high[row] === null || series.states.length ? "" : ` (${[low, high].map((edge) => numberText(edge[row], enough(edge[row]))).join(" to ")})`;
      words.push(`expected ${amount(expected[row], enough(expected[row]))}${band}`);
    }
    setText(this.readout, words.join(" · "));
  }

  nearest(time) {
    const times = this.trace.time, row = Math.min(rowFrom(times, time), times.length - 1);
    return row < 0 ? null : row > 0 && time - times[row - 1] < times[row] - time ? row - 1 : row;
  }
}
