"""What `ignore`, `accept` and `visit` do to the marks. Each function returns what to tell the user."""

import os
import pwd
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from connectors.core.exceptions import InputError
from connectors.core.times import now
from connectors.tables.settings import TableSettings
from monitor.alerts.alert import Mark
from monitor.analysis.common.job_inputs import parse_moment
from monitor.daemon.scoring.mark_watch import describe
from monitor.engine.settings import matches
from monitor.outputs.display import plural
from monitor.store.marks.mark_checks import check_mark, covered_series
from monitor.store.marks.mark_files import add_mark, end_mark, read_marks, remove_mark
from monitor.store.reader import StoreReader


def past_moment(text: str | None, zone: str) -> int:
    return parse_moment(text, zone, "--at") if text else now()


def place_mark(folder: Path, mark: Mark) -> str:
    mark, names = replace(mark, author=_user(), made=now()), _stored_names(folder)
    check_mark(mark, now())
    if not names:
        add_mark(folder, mark)
        return f"{describe(mark)}\nNothing is stored in {folder} yet, so the name could not be checked."
    covered = covered_series(mark.match, names)
    add_mark(folder, mark)
    firing = StoreReader(folder).alerts(firing=True)
    alerts = sum(not covered.isdisjoint(one.remaining) for one in firing)
    return f"{describe(mark)}\nIt covers {len(covered)} series, with {plural(alerts, 'open alert')}."


def import_visits(folder: Path, path: Path, table: TableSettings) -> str:
    """A row replaces the stored visit with its series, time and kind, so a growing log can be imported again."""
    from monitor.analysis.common.visits import read_visits

    def identity(mark: Mark) -> tuple[str, int, str | None]:
        return mark.match, mark.start, mark.visit_kind

    given = {identity(one): one for one in read_visits(path, table, names=_stored_names(folder))}
    stored = {identity(one): one for one in read_marks(folder) if one.action == "visit"}
    author, made = _user(), now()
    changed = [
        replace(one, author=one.author or author, made=made)
        for key, one in given.items()
        if not (old := stored.get(key)) or (old.offset, old.note) != (one.offset, one.note)
    ]
    outdated = [stored[key] for key in map(identity, changed) if key in stored]
    add_mark(folder, *changed)
    remove_mark(folder, *outdated)
    counts = f"{len(changed) - len(outdated):,} new, {len(outdated):,} changed, {len(given) - len(changed):,} known"
    return f"{plural(len(given), 'visit')}: {counts}."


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
    return "\n".join(describe(end_mark(folder, mark, now)) for mark in running)


def _marks_on(folder: Path, action: str, match: str) -> list[Mark]:
    if marks := [one for one in read_marks(folder) if (one.action, one.match) == (action, match)]:
        return marks
    raise InputError(f"there is no {action} mark on {match!r}; `grangerd {action} --list` shows the marks")


def _stored_names(folder: Path) -> Sequence[str]:
    reader = StoreReader(folder)
    return [series.name for series in reader.series()] if reader.exists() else []


def _user() -> str:
    """The person behind `sudo`, if there is one."""
    try:
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user {os.getuid()}"
