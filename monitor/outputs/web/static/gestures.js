// Mouse, touch and keyboard on a plot's `area`.
function listenTo(plot, area, selection) {
  const fingers = new Map(); // each pointer that is down, with the time that it first touched
  let dragged = false;
  const timeAt = (event) => plot.timeAt(shareOf(event));
  const width = () => area.clientWidth - AXIS_WIDTH - RIGHT_MARGIN;
  const shareOf = (event) => (event.clientX - area.getBoundingClientRect().left - AXIS_WIDTH) / width();
  const selects = (event) => event.pointerType === "mouse" && !event.shiftKey;

  area.addEventListener("pointerdown", (event) => {
    if (event.button || !plot.view || event.target.closest("p")) return;
    fingers.set(event.pointerId, { time: timeAt(event), share: shareOf(event), began: shareOf(event) });
    area.setPointerCapture(event.pointerId);
    dragged = fingers.size > 1;
    plot.held = true;
  });

  area.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (plot.view && event.pointerType === "mouse" && !event.target.closest("p")) plot.point(timeAt(event));
    if (!finger) return;
    finger.share = shareOf(event);
    dragged ||= Math.abs(finger.share - finger.began) * width() > 6;
    if (!dragged) return;
    if (selects(event)) {
      const [left, right] = [finger.began, finger.share].map((share) => clamp(share, 0, 1) * width()).sort((a, b) => a - b);
      Object.assign(selection.style, { left: `${AXIS_WIDTH + left}px`, width: `${right - left}px` });
      return;
    }
    // What each finger touched stays under it: one pans, and two also zoom.
    const [one, other] = fingers.values();
    const length = other ? (other.time - one.time) / (other.share - one.share) : plot.view.to - plot.view.from;
    if (length > 0 && length < Infinity) plot.show(one.time - one.share * length, one.time + (1 - one.share) * length);
  });

  function release(event) {
    const finger = fingers.get(event.pointerId);
    if (!fingers.delete(event.pointerId)) return;
    plot.held = fingers.size > 0;
    selection.style.width = 0;
    if (event.type === "pointercancel") return;
    if (!dragged) plot.point(timeAt(event));
    else if (selects(event)) plot.show(...[finger.began, finger.share].map((share) => plot.timeAt(clamp(share, 0, 1))).sort((a, b) => a - b));
  }
  area.addEventListener("pointerup", release);
  area.addEventListener("pointercancel", release);
  area.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && plot.point(null));
  area.addEventListener("dblclick", (event) => event.target.closest("p") || plot.reset());

  // A plain wheel scrolls the page. A pinch on a touchpad arrives with ctrlKey.
  area.addEventListener("wheel", (event) => {
    if (!plot.view) return;
    if (event.ctrlKey) plot.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) plot.pan(event.deltaX / width());
    else return;
    event.preventDefault();
  }, { passive: false });

  area.addEventListener("keydown", (event) => {
    const sideways = (sign) => () => (event.shiftKey ? plot.pan(sign / 4) : plot.stepCursor(sign));
    const closer = () => plot.zoom(0.5, plot.cursor);
    const action = { ArrowLeft: sideways(-1), ArrowRight: sideways(1), "+": closer, "=": closer, "-": () => plot.zoom(2), 0: () => plot.reset(), Escape: () => plot.point(null) }[event.key];
    if (!action || !plot.view || event.target !== area || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    area.setAttribute("aria-live", "polite");
    action();
  });
  area.addEventListener("blur", () => area.removeAttribute("aria-live"));
}
