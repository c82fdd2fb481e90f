"""What `ignore` and `accept` do to the marks. Each function returns what to tell the user."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from connectors.errors import InputError
from monitor.alerts.alert import Mark
from monitor.daemon.marking import describe
from monitor.engine.settings import matches
from monitor.store.marks import add_mark, read_marks, remove_mark
from monitor.store.reader import StoreReader
from monitor.web.formats import plural


def place_mark(folder: Path, mark: Mark) -> str:
    reader = StoreReader(folder)
    names = [series.name for series in reader.series()]
    if not (covered := {name for name in names if matches(mark.match, name)}):
        close = [name for name in names if mark.match.lower() in name.lower()] or get_close_matches(mark.match, names)
        hint = f"did you mean {' or '.join(map(repr, close[:3]))}?" if close else "`grangerd status` lists them"
        raise InputError(f"no series in {folder} matches {mark.match!r}; {hint}")
    add_mark(folder, mark)
    alerts = sum(not covered.isdisjoint((one.series, *one.members)) for one in reader.alerts(firing=True))
    return f"{describe(mark)}\nIt covers {len(covered)} series, with {plural(alerts, 'open alert')}."


def list_marks(folder: Path, action: str, match: str | None) -> str:
    marks = [one for one in read_marks(folder) if one.action == action]
    shown = [one for one in marks if match is None or matches(match, one.match) or matches(one.match, match)]
    return "\n".join(map(describe, shown)) or f"No {action} marks."


def undo_mark(folder: Path, action: str, match: str) -> str:
    mark = _marks_on(folder, action, match)[-1]
    remove_mark(folder, mark)
    return f"Removed: {describe(mark)}"


def end_maintenance(folder: Path, match: str, now: int) -> str:
    """Cut short the periods under way. What they have covered stays ignored."""
    running = [one for one in _marks_on(folder, "ignore", match) if one.start < now < (one.end or now + 1)]
    if not running:
        raise InputError(f"{match!r} is not being ignored now")
    for mark in running:
        add_mark(folder, replace(mark, end=now))
        remove_mark(folder, mark)
    return "\n".join(describe(replace(mark, end=now)) for mark in running)


def _marks_on(folder: Path, action: str, match: str) -> list[Mark]:
    if marks := [one for one in read_marks(folder) if (one.action, one.match) == (action, match)]:
        return marks
    raise InputError(f"there is no {action} mark on {match!r}; `grangerd {action} --list` shows the marks")
