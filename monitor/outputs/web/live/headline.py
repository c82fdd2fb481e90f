"""The daemon's condition in a few words, for the overview and the terminal."""

from collections import Counter

from monitor.engine.views import Snapshot
from monitor.outputs.display import plural, span
from monitor.outputs.view import DaemonStatus


def headline(status: DaemonStatus, snapshot: Snapshot) -> tuple[str, str]:
    """A tone and the words. The tone is `good` only when series are being watched and nothing is amiss."""
    states = Counter(one.state for one in snapshot.series)
    if status.problems:
        return "bad", "Not healthy"
    if not status.ready:
        return "learning", "Starting and catching up"
    if alerts := len(snapshot.alerts):
        return "bad", plural(alerts, "open alert")
    if sources_down := sum(not source.health.up for source in status.sources):
        return "bad", f"{plural(sources_down, 'source')} down"
    if snapshot.unwatched:
        return "warn", f"No open alert, but {plural(len(snapshot.unwatched), 'series')} unwatched"
    if snapshot.lag > snapshot.lag_bound > 0:
        return "warn", f"No open alert, but scoring is {span(snapshot.lag)} behind"
    if states["silent"]:
        return "warn", f"No open alert, but {plural(states['silent'], 'series')} silent"
    if states["watched"]:
        return "good", f"All is well with {plural(states['watched'], 'watched series')}"
    if states["learning"]:
        return "learning", "Learning; nothing is watched yet"
    return "warn", "Nothing can be watched" if states["set_aside"] else "Waiting for the first reading"
