// Keeps a page of the daemon current, and says so plainly when it cannot.
const REFRESH = 5000, REFRESH_HIDDEN = 30_000, GRACE = 12_000;
const isLive = Boolean(document.getElementById("stale"));
let latestRefresh = 0, askedAt = Date.now(), answeredAt = Date.now(), waiting = false, freshTitle = document.title;

// An address may hold the password, which fetch refuses.
function ask(address, options = {}) {
  return fetch(new URL(address, location.origin + location.pathname), { signal: AbortSignal.timeout(30_000), ...options });
}

function showStale(stale) {
  document.getElementById("stale").hidden = !stale;
  document.documentElement.classList.toggle("stale", stale);
  document.title = stale ? "Not answering · grangerd" : freshTitle;
}

async function refresh() {
  const request = ++latestRefresh;
  let page = null;
  [askedAt, waiting] = [Date.now(), true];
  try {
    page = new DOMParser().parseFromString(await (await ask(location.search || location.pathname)).text(), "text/html");
  } catch {}
  if (request !== latestRefresh) return;
  waiting = false;
  if (!page?.getElementById("stale")) return showStale(true);
  const [now, then] = [page, document].map(({ documentElement: { dataset } }) => [dataset.version, dataset.zone].join());
  if (now !== then && !document.querySelector("dialog[open]")) return location.reload();
  [answeredAt, freshTitle] = [Date.now(), page.title];
  keepingPlace(() => all("[data-live]").forEach((part) => morph(part, page.getElementById(part.id))));
  showStale(false);
  all("series-plot").forEach((plot) => plot.refresh());
}

// A hung request, a frozen tab and a sleeping laptop all show as time without an answer.
function watchAge() {
  const every = document.hidden ? REFRESH_HIDDEN : REFRESH;
  if (Date.now() - answeredAt > (document.hidden ? 4 * every : every + GRACE)) showStale(true);
  if (!waiting && !(Date.now() - askedAt < every && Date.now() >= askedAt)) refresh();
}

// Makes `old` like `fresh` with the fewest changes, so that focus, selection, scrolling and plots stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return morphText(old, fresh.data);
  const own = { "SERIES-PLOT": ["class"], DETAILS: ["open"] }[old.tagName] ?? [];
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (own.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.tagName === "SERIES-PLOT") return;
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? (node.id || "")}`;
  const spare = new Map();
  for (const child of old.childNodes) spare.set(keyOf(child), spare.get(keyOf(child)) ?? []).get(keyOf(child)).push(child);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  // Elements move only where their order has changed; the text between them gives way.
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    while (kept?.tagName && next && !next.tagName) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
}

// Word by word, so that a selection outlasts a figure that changes beside it.
function morphText(node, text) {
  if (node.data === text) return;
  const [was, now] = [node.data, text].map((words) => words.split(/(\s+)/));
  let at = 0, end = 0;
  while (end < Math.min(was.length, now.length) && was.at(-1 - end) === now.at(-1 - end)) end++;
  for (let i = 0; i < Math.max(was.length, now.length) - end; i++) {
    const [before, after] = [was, now].map((words) => (i < words.length - end ? words[i] : ""));
    if (before !== after) node.replaceData(at, before.length, after);
    at += after.length;
  }
}

// A row that moves in a ranking loses its focus and selection, and what appears above the screen would shift it.
function keepingPlace(change) {
  const focused = document.activeElement, selection = getSelection();
  const ends = selection.type === "Range" && [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const landmark = scrollY > 0 && all("#page h2, #page .card").find((one) => one.getBoundingClientRect().bottom > 60);
  const top = landmark?.getBoundingClientRect?.().top;
  change();
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (ends && selection.isCollapsed && ends[0].isConnected && ends[2].isConnected) {
    const within = (node, offset) => [node, Math.min(offset, node.length ?? node.childNodes.length)];
    selection.setBaseAndExtent(...within(ends[0], ends[1]), ...within(ends[2], ends[3]));
  }
  const shift = landmark?.isConnected && landmark.getBoundingClientRect().top - top;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}

if (isLive) {
  setInterval(watchAge, 1000);
  for (const event of ["visibilitychange", "pageshow", "online"]) addEventListener(event, watchAge);
  addEventListener("popstate", refresh);
  let typing;
  addEventListener("input", ({ target: { form } }) => {
    if (!form?.classList.contains("controls")) return;
    clearTimeout(typing);
    typing = setTimeout(() => (history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`), refresh()), 150);
  });
}

// Pointing at a series in the graph, or reaching it by keyboard, picks out its links.
for (const event of ["pointerover", "focusin"]) {
  addEventListener(event, ({ target }) => {
    for (const one of all(".near")) one.classList.remove("near");
    const node = target.closest?.(".node");
    if (!node) return;
    const nodes = all(".node", node.parentNode);
    for (const edge of all(`[data-ends~="${node.dataset.node}"]`, node.parentNode)) {
      for (const one of [edge, ...edge.dataset.ends.split(" ").map((i) => nodes[i])]) one.classList.add("near");
    }
  });
}
