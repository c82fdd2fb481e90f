// <series-plot>: a series over time, for the daemon's pages and the reports alike. plots.html has its attributes.
const PERIODS = [["hour", HOUR], ["day", DAY], ["week", 7 * DAY], ["month", 30 * DAY], ["all", Infinity]];
const MOST_LISTED = 5;

// A report may have a thousand plots, so one has canvases only while it is near the screen.
const nearScreen = new IntersectionObserver((entries) => entries.forEach(({ target, isIntersecting }) => target.setNear(isIntersecting)), { rootMargin: "600px" });
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => requestAnimationFrame(() => target.draw())));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => all("series-plot").forEach((plot) => plot.draw()));

class SeriesPlot extends HTMLElement {
  source = document.getElementById("plot-data") ? reportData : daemonData;
  strips = [];
  traces = new Map();
  requests = 0;
  cursor = null;
  chosen = null; // the period that the user chose; if it `follows`, its end moves with the readings

  get alert() {
    return this.dataset.alert ? parseAlert(JSON.parse(this.dataset.alert)) : null;
  }

  connectedCallback() {
    nearScreen.observe(this);
  }

  disconnectedCallback() {
    nearScreen.unobserve(this);
    this.setNear(false);
  }

  setNear(near) {
    this.near = near;
    if (near) {
      if (!this.area) this.build();
      resized.observe(this);
      return this.load();
    }
    resized.unobserve(this);
    for (const strip of this.strips) {
      strip.node.style.minHeight = `${strip.node.offsetHeight}px`;
      strip.remove();
    }
  }

  build() {
    const button = (text, label, onclick) => element("button", { type: "button", title: label, ariaLabel: label, onclick: () => this.view && onclick() }, text);
    this.periods = PERIODS.map(([name, length]) => button(name, `Show ${name === "all" ? "everything" : `one ${name}`}`, () => this.showLength(length)));
    this.date = element("input", { type: "date", ariaLabel: "Go to a date", onchange: () => this.goToDate() });
    const tools = element("div", { className: "tools" },
      element("span", {}, button("←", "Earlier", () => this.pan(-0.5)), button("→", "Later", () => this.pan(0.5)), button("+", "Zoom in", () => this.zoom(0.5, this.cursor)), button("−", "Zoom out", () => this.zoom(2)), button("reset", "Reset the plot", () => this.reset())),
      element("span", {}, ...this.periods), this.date);
    const selection = element("div", { className: "selection" });
    this.line = element("div", { className: "cursor" });
    this.area = element("div", { className: "strips", tabIndex: 0, role: "group", ariaLabel: "A plot. Arrows read it, shift and arrows pan, plus and minus zoom, and 0 resets." }, this.line, selection);
    this.when = element("b");
    this.caption = element("p", { className: "caption" });
    this.legend = element("div", { className: "legend" });
    this.listed = element("ul", { className: "marks" });
    this.replaceChildren(tools, this.area, this.legend, this.caption, this.listed);
    listenTo(this, this.area, selection);
    const given = Object.fromEntries([...new URLSearchParams("address" in this.dataset ? location.search : "")].map(([key, value]) => [key, Number(value)]));
    if (given.last > 0) this.chosen = { from: 0, to: given.last, follows: true };
    else if (given.from < given.to) this.chosen = { from: given.from, to: given.to };
  }

  // Called at each refresh of the page. A long period is costly to read, and changes little.
  refresh() {
    const wait = this.view ? Math.min((this.view.to - this.view.from) / 2000, 5 * MINUTE) : 0;
    const changed = this.loadedFor !== JSON.stringify(this.dataset);
    if (this.near && !this.held && !this.loading && (changed || !(Date.now() - this.loadedAt < wait))) this.load();
  }

  async load() {
    const request = ++this.requests, { name } = this.dataset;
    const names = [name, ...JSON.parse(this.dataset.witnesses ?? "[]")];
    this.loading = true;
    try {
      this.extent ??= (await this.source.trace(name))?.extent;
      if (!this.extent) return setText(this.caption, "There is nothing to plot.");
      const { from, to, follows } = this.period();
      const period = { from: Math.floor(from - this.extent.step), ...(follows ? {} : { to: Math.ceil(to + this.extent.step) }) };
      const traces = await Promise.all(names.map((one) => this.source.trace(one, period)));
      if (request !== this.requests) return;
      this.traces = new Map(names.map((one, i) => [one, traces[i]]).filter(([, trace]) => trace));
      if (traces[0]) this.extent = { ...traces[0].extent, recent: traces[0].extent.last - (this.extent.last - this.extent.recent) };
      Object.assign(this, { loadedAt: Date.now(), loadedFor: JSON.stringify(this.dataset), failed: false });
    } catch {
      this.failed = true;
      this.loadedAt = NaN;
    } finally {
      if (request === this.requests) this.loading = false;
    }
    this.draw();
  }

  // What to show: the user's choice, or the alert with what led up to it, or the recent steps.
  period() {
    const { first, step, recent } = this.extent, { alert, chosen } = this;
    const last = Math.max(this.extent.last, alert?.resolved ?? alert?.fired ?? -Infinity);
    if (chosen) return chosen.follows ? { from: last - (chosen.to - chosen.from), to: last, follows: true } : chosen;
    if (!alert) return { from: Math.min(recent, last - 10 * step), to: last, follows: true };
    const end = alert.resolved ?? last, margin = Math.max(end - alert.since, 40 * step);
    const from = Math.min(Math.max(first, alert.since - 2 * margin), alert.since - step);
    return end + margin / 2 >= last ? { from, to: last, follows: true } : { from, to: end + margin / 2 };
  }

  draw() {
    const own = this.traces.get(this.dataset.name);
    this.classList.toggle("failed", Boolean(this.failed));
    if (this.failed) setText(this.caption, "This plot could not be brought up to date.");
    if (!own || !this.near) return;
    const view = (this.view = this.period()), { alert } = this;
    const inView = (start, end) => start <= view.to && (end ?? Infinity) >= view.from;
    const events = {
      alerts: own.alerts.filter((one) => inView(one.since, one.resolved)),
      marks: own.marks.filter((mark) => inView(mark.start, mark.action === "ignore" ? mark.end : mark.start)).sort((a, b) => a.start - b.start),
      figures: alert?.series === this.dataset.name && alert.observed !== null ? alert : null,
    };
    this.arrange(own);
    for (const strip of this.strips) strip.draw(this.traces.get(strip.name), view, events);
    for (const strip of this.strips) strip.node.style.minHeight = "";
    this.describe(own, events);
    this.point(this.cursor);
  }

  arrange(own) {
    const { name } = this.dataset;
    this.scored ||= own.score.some((value) => value !== null);
    const wanted = [...this.traces.keys()].map((one) => [one === name ? "series" : "witness", one]);
    if (this.scored) wanted.push(["score", name]);
    const old = this.strips;
    this.strips = wanted.map(([role, one]) => old.find((strip) => strip.role === role && strip.name === one) ?? new Strip(role, one, this.label(role, one)));
    for (const strip of old.filter((one) => !this.strips.includes(one))) strip.remove(), strip.node.remove();
    if (this.strips.some((strip, i) => strip !== old[i])) this.area.append(...this.strips.map((strip) => strip.node));
  }

  label(role, name) {
    const link = this.source === daemonData ? element("a", { href: `series?${new URLSearchParams({ name })}` }, name) : name;
    return element("span", {}, ...{ series: [this.when], witness: ["witness ", link], score: ["score (an alert takes 1)"] }[role]);
  }

  describe(own, { alerts, marks, figures }) {
    const { from, to } = this.view, { first, last, step } = this.extent;
    const [start, stop] = this.strips[0].rows ?? [0, 0], some = (column) => column.slice(start, stop).some((value) => value !== null);
    const notes = [`${moment(from)} to ${moment(to)}, ${ZONE}.`];
    if (!some(own.observed) && !this.loading) notes.push("There is no reading in this period.");
    if (!own.complete) notes.push("This period is too long to read whole: zoom in for the rest.");
    if (own.thinned) notes.push("Away from alerts, only the highest and lowest readings are kept.");
    if (!this.failed) setText(this.caption, notes.join(" "));
    PERIODS.forEach(([, length], i) => (this.periods[i].hidden = length < 10 * step || (length < Infinity && length > last - first)));
    if (document.activeElement !== this.date) this.date.value = moment(from).slice(0, 10);
    const keys = [
      ["observed", "reading", some(own.observed)],
      ["expected", "expected, with its band", some(own.expected)],
      ["period", "alert, from its onset", !alerts.every(wasEnded)],
      ["ended", "alert that was ended, not healed", alerts.some(wasEnded)],
      ["fired", "fired", alerts.length],
      ["figures", "the sentence's figures", figures],
      ["flagged", "flagged", own.flag.slice(start, stop).some(Boolean)],
      ["mark", "mark", marks.length],
    ].filter((key) => key[2]);
    const lines = marks.slice(-MOST_LISTED).map((mark) => `${moment(mark.start)} ${markText(mark)}${mark.offset === null ? "" : `, offset ${mark.offset}`}${mark.note && `: ${mark.note}`}`);
    if (marks.length > MOST_LISTED) lines.push(`and ${marks.length - MOST_LISTED} earlier marks`);
    const fill = (node, children) => node.textContent === children.map((child) => child.textContent).join("") || node.replaceChildren(...children);
    fill(this.legend, keys.map(([kind, words]) => element("span", {}, element("i", { className: `key ${kind}` }), words)));
    fill(this.listed, lines.map((line) => element("li", {}, line)));
  }

  timeAt(share) {
    return this.view.from + share * (this.view.to - this.view.from);
  }

  // Reads out the step nearest to `time`. Without one: the step of the alert's sentence, or the last in view.
  point(time) {
    const [top] = this.strips;
    if (!top?.trace) return;
    const { from, to } = this.view, { alert } = this, inView = (when) => when != null && when >= from && when <= to;
    this.cursor = inView(time) ? time : null;
    const said = alert?.observed != null ? (alert.updated ?? alert.fired) : null;
    const wanted = this.cursor ?? (inView(said) ? said : top.trace.time[top.rows[1] - 1] ?? to);
    const reach = Math.max(this.extent.step, (to - from) / 200), found = top.trace.time[top.nearest(wanted)];
    const shown = inView(found) && Math.abs(found - wanted) <= 3 * reach ? found : clamp(wanted, from, to);
    setText(this.when, moment(shown));
    for (const strip of this.strips) strip.read(shown, strip.name === top.name ? 0 : Math.max(reach, strip.trace?.extent.step));
    this.line.hidden = this.cursor === null;
    this.line.style.left = `calc(${AXIS_WIDTH}px + ${(shown - from) / (to - from)} * (100% - ${AXIS_WIDTH + RIGHT_MARGIN}px))`;
    this.shown = shown;
  }

  stepCursor(sign) {
    const [top] = this.strips, { time } = top.trace, [first, stop] = top.rows;
    const row = top.nearest(this.shown) + sign * Math.ceil((stop - first) / 400);
    if (row < first || row >= stop) this.pan(sign / 4);
    this.point(time[clamp(row, 0, time.length - 1)]);
  }

  show(from, to) {
    const { first, last, step } = this.extent;
    const length = clamp(to - from, 4 * step, Math.max(last - first, 10 * step));
    from = Math.round(Math.min(Math.max((from + to - length) / 2, first), last - length));
    this.choose({ from, to: from + Math.round(length), follows: from + length >= last - 1 });
  }

  choose(period) {
    this.chosen = period;
    this.loading = true;
    this.draw();
    clearTimeout(this.settling);
    this.settling = setTimeout(() => {
      this.load();
      if (!("address" in this.dataset)) return;
      const query = new URLSearchParams(location.search);
      for (const key of ["from", "to", "last"]) query.delete(key);
      const given = !period ? {} : period.follows ? { last: period.to - period.from } : { from: period.from, to: period.to };
      history.replaceState(null, "", `?${new URLSearchParams([...query, ...Object.entries(given)])}`);
    }, 150);
  }

  reset() {
    this.cursor = null;
    this.choose(null);
  }

  pan(share) {
    this.show(this.timeAt(share), this.timeAt(1 + share));
  }

  zoom(factor, about) {
    about ??= this.view.follows ? this.view.to : this.timeAt(0.5);
    this.show(about + (this.view.from - about) * factor, about + (this.view.to - about) * factor);
  }

  showLength(length) {
    const { from, to, follows } = this.view, { first, last } = this.extent;
    if (length === Infinity) this.show(first, last);
    else if (follows && from > first) this.show(to - length, to);
    else this.show(this.picked === from ? from : (from + to - length) / 2, this.picked === from ? from + length : (from + to + length) / 2);
  }

  // The period then starts on that day, and is a week long at most.
  goToDate() {
    if (!this.view || !(this.date.value >= "1900")) return;
    const from = (this.picked = fromClock(`${this.date.value}T00:00`));
    this.show(from, from + clamp(this.view.to - this.view.from, DAY, 7 * DAY));
  }
}
customElements.define("series-plot", SeriesPlot);
