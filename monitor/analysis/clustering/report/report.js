"use strict";
// The list of members and the calendar. Times are local wall clocks, so they are formatted as if they were UTC.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const DAY = 86400000;
const PAGE = 200;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const tone = (cluster) => (cluster < 0 ? "quiet" : `c${cluster % 10}`);
const digits = data.length % DAY === 0 ? 10 : data.length % 60000 === 0 ? 16 : 19;
const timeText = (clock) => new Date(clock).toISOString().slice(0, digits).replace("T", " ");

function* members(wanted) {
  for (let run = 0, first = 0; run < data.count.length; first += data.count[run++]) {
    if (!wanted(run)) continue;
    for (let i = 0; i < data.count[run]; i++) {
      const clock = data.clock && data.clock[run] + i * data.length;
      yield { row: first + i, cluster: data.cluster[run], clock, station: data.stations?.[data.station[run]] };
    }
  }
}

function nameOf({ row, station, clock }) {
  if (data.clock) return `${station} ${timeText(clock)}`.trim();
  return data.names ? data.names[row] : `row ${row + 1}`;
}

function list(most = PAGE) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const cluster = byId("cluster").value;
  const items = [];
  let found = 0;
  for (const one of members((run) => cluster === "" || data.cluster[run] === Number(cluster))) {
    const name = words.length ? nameOf(one).toLowerCase() : "";
    if (!words.every((word) => name.includes(word)) || found++ >= most) continue;
    const badge = element("span", `badge ${tone(one.cluster)}`, one.cluster < 0 ? "noise" : one.cluster);
    items.push(element("li", "", badge, " ", nameOf(one), " ", element("small", "", data.odd[one.row] ?? "")));
  }
  byId("list").replaceChildren(...items);
  byId("found").textContent = `${found.toLocaleString("en")} found`;
  byId("more").hidden = found <= most;
  byId("more").onclick = () => list(2 * most);
}

function show(search, cluster) {
  byId("search").value = search;
  byId("cluster").value = cluster;
  list();
}

function calendar() {
  const months = new Map();
  for (const one of members((run) => data.station[run] === byId("station").selectedIndex)) {
    const date = new Date(one.clock);
    const title = date.toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" });
    if (!months.has(title)) {
      const weekdays = [..."MTWTFSS"].map((letter) => element("small", "", letter));
      months.set(title, element("div", "month", element("h3", "", title), ...weekdays));
    }
    const day = element("a", tone(one.cluster) + (one.row in data.odd ? " odd" : ""), date.getUTCDate());
    const weekday = (date.getUTCDay() + 6) % 7;
    day.style.gridArea = `${3 + Math.ceil((date.getUTCDate() - 1 - weekday) / 7)} / ${weekday + 1}`;
    Object.assign(day, { href: "#members", title: data.odd[one.row] ?? `cluster ${one.cluster}` });
    day.onclick = () => show(nameOf(one), "");
    months.get(title).append(day);
  }
  byId("calendar").replaceChildren(...months.values());
}

byId("search").oninput = byId("cluster").onchange = () => list();
for (const link of document.querySelectorAll("[data-cluster]")) link.onclick = () => show("", link.dataset.cluster);
list();
if (byId("calendar")) {
  byId("station").append(...data.stations.map((name) => new Option(name)));
  byId("station").hidden = data.stations.length < 2;
  byId("station").selectedIndex = data.oddest;
  byId("station").onchange = calendar;
  calendar();
}
