// The pages are complete without this script. It adds refreshing, searching as you type, and pointing at plots.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let latestRequest = 0;
let dragStart = null;

async function refresh() {
  const request = ++latestRequest;
  let page = null;
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(20000) });
    if (response.status === 404) return location.reload();
    if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {}
  if (request !== latestRequest) return;
  const answered = Boolean(page?.getElementById("page"));
  document.getElementById("stale").hidden = answered;
  if (!answered) return;
  document.title = page.title;
  for (const part of all("[data-live]")) part.replaceWith(page.getElementById(part.id));
}

async function keepFresh() {
  if (!document.hidden && dragStart === null && getSelection().type !== "Range") await refresh();
  setTimeout(keepFresh, 5000);
}

function show(parameters) {
  history.replaceState(null, "", "?" + parameters);
  refresh();
}

if (document.getElementById("stale")) {
  setTimeout(keepFresh, 5000);
  addEventListener("popstate", refresh);
}

let typing;
addEventListener("input", ({ target }) => {
  if (target.form) {
    clearTimeout(typing);
    typing = setTimeout(() => show(new URLSearchParams(new FormData(target.form))), 150);
  } else if (target.dataset.filter) {
    const words = target.value.toLowerCase().split(/\s+/);
    for (const item of all(target.dataset.filter)) {
      const text = item.firstElementChild.textContent.toLowerCase();
      item.hidden = !words.every((word) => text.includes(word));
    }
  }
});

// A plot's data-x and data-y hold the values at its two ends.
function valueAt(ends, share) {
  const [start, end] = ends.split(" ").map(Number);
  return start + (end - start) * share;
}

function shares(plot, event) {
  const box = plot.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height].map((share) => Math.min(Math.max(share, 0), 1));
}

const cursor = Object.assign(document.createElement("div"), { className: "cursor" });
const readout = cursor.appendChild(document.createElement("span"));

addEventListener("pointermove", (event) => {
  const plot = dragStart?.plot ?? event.target.closest?.(".plot[data-x]");
  if (!plot) return cursor.remove();
  const [x, y] = shares(plot, event);
  const from = dragStart?.x ?? x;
  const time = new Date(valueAt(plot.dataset.x, x)).toISOString().slice(0, 19).replace("T", " ");
  readout.textContent = `${time} · y = ${Number(valueAt(plot.dataset.y, y).toPrecision(5))}`;
  cursor.style.left = `${100 * Math.min(x, from)}%`;
  cursor.style.width = `${100 * Math.abs(x - from)}%`;
  cursor.classList.toggle("flipped", x > 0.7);
  plot.append(cursor);
});

addEventListener("pointerdown", (event) => {
  const plot = event.button === 0 && event.target.closest?.("[data-zoom] .plot");
  if (plot) dragStart = { plot, x: shares(plot, event)[0] };
});

addEventListener("pointercancel", () => (dragStart = null));

addEventListener("pointerup", (event) => {
  if (!dragStart) return;
  const { plot, x } = dragStart;
  dragStart = null;
  const ends = [x, shares(plot, event)[0]].sort((a, b) => a - b);
  if (!(ends[1] - ends[0] > 0.01)) return;
  const [from, to] = ends.map((share) => Math.round(valueAt(plot.dataset.x, share)));
  location.search = new URLSearchParams({ name: new URLSearchParams(location.search).get("name"), from, to });
});

addEventListener("pointerover", ({ target }) => {
  for (const element of all(".near")) element.classList.remove("near");
  const node = target.closest?.(".node");
  if (!node) return;
  const nodes = all(".node", node.parentNode);
  for (const edge of all(`[data-ends~="${node.dataset.node}"]`, node.parentNode)) {
    for (const element of [edge, ...edge.dataset.ends.split(" ").map((i) => nodes[i])]) element.classList.add("near");
  }
});
