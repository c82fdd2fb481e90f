// A report's filter. The counts, the timeline, the alerts and the series all follow it.
const filter = document.getElementById("filter");

function applyFilter() {
  const words = filter.elements.q.value.toLowerCase().split(/\s+/).filter(Boolean), kind = filter.elements.kind?.value;
  const found = (name) => words.every((word) => name.toLowerCase().includes(word));
  const cards = all("article.alert");
  for (const card of cards) card.hidden = !((!kind || card.dataset.kind === kind) && JSON.parse(card.dataset.names).some(found));
  const shown = cards.filter((card) => !card.hidden), ids = new Set(shown.map((card) => `#${card.id}`));
  for (const bar of all(".lane .bar")) bar.hidden = !ids.has(bar.getAttribute("href"));
  for (const lane of all(".lane")) lane.hidden = !lane.querySelector(".bar:not([hidden])") || (lane.dataset.name !== "" && !found(lane.dataset.name));
  const counts = new Map();
  for (const name of shown.flatMap((card) => JSON.parse(card.dataset.names))) counts.set(name, (counts.get(name) ?? 0) + 1);
  for (const one of all("details.series")) {
    const count = one.querySelector(".count"), n = counts.get(one.dataset.name) ?? 0;
    one.hidden = !found(one.dataset.name) || Boolean(kind && !n);
    count.textContent = words.length || kind ? (n ? `${n} alert${n > 1 ? "s" : ""}` : "") : count.dataset.all;
  }
  for (const count of all("[data-shown]")) count.textContent = shown.length < cards.length ? `${shown.length} of ${cards.length} match` : "";
  drawTally(shown);
}

// A column for each period, stacked by kind.
function drawTally(cards) {
  const tally = document.getElementById("tally");
  if (!tally) return;
  const { edges, from, to } = JSON.parse(tally.dataset.periods), columns = edges.map(() => []);
  for (const { dataset } of cards) columns[Math.max(rowFrom(edges, Number(dataset.fired) + 1) - 1, 0)].push(dataset.kind);
  const most = Math.max(1, ...columns.map((kinds) => kinds.length)), share = (time) => clamp((100 * (time - from)) / (to - from), 0, 100);
  document.getElementById("tally-top").textContent = `up to ${cards.length && most}`;
  tally.replaceChildren(...columns.flatMap((kinds, i) => {
    if (!kinds.length) return [];
    const parts = [...new Set(kinds)].sort().map((kind) => element("i", { className: kind, style: `flex:${kinds.filter((one) => one === kind).length}` }));
    const style = `left:${share(edges[i])}%;width:${share(edges[i + 1] ?? to) - share(edges[i])}%;height:${(100 * kinds.length) / most}%`;
    return element("div", { style, title: `${kinds.length} from ${moment(edges[i])}` }, ...parts);
  }));
}

// A link may lead to something that is folded, or that the filter hides.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.hidden && filter) filter.reset(), applyFilter();
  if (target?.tagName === "DETAILS") target.open = true;
}

if (!isLive) {
  if (filter) {
    filter.addEventListener("input", applyFilter);
    filter.addEventListener("submit", (event) => event.preventDefault());
    applyFilter();
  }
  addEventListener("click", ({ target }) => reveal(target.closest?.("a")?.getAttribute("href") ?? ""));
  reveal(location.hash);
}
