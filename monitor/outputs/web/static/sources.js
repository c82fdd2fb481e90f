// Where a plot's data come from: the daemon's API, or the report itself. Both give a trace in the API's form, with
// times as numbers, and an `extent`: the first and last time, the step, and where the recent steps begin.
const parseTimes = (record, ...keys) => ({ ...record, ...Object.fromEntries(keys.map((key) => [key, record[key] && Date.parse(record[key])])) });
const parseAlert = (alert) => parseTimes(alert, "since", "fired", "resolved", "updated");
const parseMark = (mark) => parseTimes(mark, "start", "end", "made");

const daemonData = {
  async trace(name, view = {}) {
    const response = await ask(`api/v1/trace?${new URLSearchParams({ name, ...view })}`);
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(`status ${response.status}`);
    const trace = await response.json();
    const time = trace.time.map(Date.parse), [first, last] = trace.stored.map(Date.parse);
    const extent = { first, last, step: trace.series.step_seconds * 1000 || MINUTE, recent: time[0] ?? last - DAY };
    return { ...trace, time, extent, alerts: trace.alerts.map(parseAlert), marks: trace.marks.map(parseMark) };
  },
};

const reportData = {
  traces: new Map(),
  trace(name) {
    this.content ??= JSON.parse(document.getElementById("plot-data").textContent);
    if (!this.traces.has(name)) this.traces.set(name, this.read(this.content.series.find((one) => one.series.name === name)));
    return this.traces.get(name);
  },
  async read(found) {
    if (!found) return null;
    const columns = await unpack(found.packed), { time } = columns;
    const step = time.reduce((least, when, i) => (i ? Math.min(least, when - time[i - 1]) : least), DAY);
    return {
      ...found,
      ...columns,
      complete: true,
      extent: { first: time[0] ?? 0, last: time.at(-1) ?? 0, step, recent: time[0] ?? 0 },
      alerts: found.alerts.map((i) => parseAlert(this.content.alerts[i])),
      marks: found.marks.map((i) => parseMark(this.content.marks[i])),
    };
  },
};

// monitor/store/plots/packing.py describes the form.
async function unpack(base64) {
  const deflated = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const data = new DataView(await new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const rows = data.getUint32(0, true), columns = [];
  for (let at = 4; at < data.byteLength; ) {
    const unit = data.getFloat64(at, true), width = data.getUint8(at + 8), body = at + 9;
    let whole = 0;
    columns.push(Array.from({ length: rows }, (_, row) => {
      if (!width) {
        const value = data.getFloat64(body + 8 * row, true);
        return Number.isNaN(value) ? null : value;
      }
      let code = 0;
      for (let plane = width - 1; plane >= 0; plane--) code = code * 256 + data.getUint8(body + plane * rows + row);
      if (!code) return null;
      whole += code % 2 ? (code - 1) / 2 : -code / 2;
      return unit >= 1 ? whole * unit : whole / Math.round(1 / unit);
    }));
    at = body + rows * (width || 8);
  }
  const [time, observed, expected, below, above, score, flag] = columns;
  const edge = (reach, sign) => reach.map((far, row) => (far === null || expected[row] === null ? null : expected[row] + sign * far));
  return { time, observed, expected, low: edge(below, -1), high: edge(above, 1), score, flag };
}
