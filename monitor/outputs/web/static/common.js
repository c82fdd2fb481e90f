// What the other scripts share. All of them are joined into one, after uPlot. Times are epoch milliseconds.
const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const ZONE = document.documentElement.dataset.zone;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Unchanged text is left alone, so that a selection in it stays.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const zoneClock = new Intl.DateTimeFormat("sv-SE", { timeZone: ZONE, dateStyle: "short", timeStyle: "medium" });
const moment = (time) => zoneClock.format(time).replace(/:00$/, "");

// The time at which the zone's clock shows `text`, such as 2026-03-10T08:00.
function fromClock(text) {
  const wall = Date.parse(`${text}Z`);
  const ahead = (time) => Date.parse(`${zoneClock.format(time).replace(" ", "T")}Z`) - time;
  return wall - ahead(wall - ahead(wall));
}

// The position of the first of the sorted `times` that is not before `time`.
function rowFrom(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
