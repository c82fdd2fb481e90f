"""Listing, adding, ending and undoing marks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from connectors.core.exceptions import InputError
from connectors.core.settings import Duration
from connectors.core.times import HOUR, now
from monitor.alerts.alert import Action, Mark, VisitKind
from monitor.outputs.view import DaemonView
from monitor.outputs.web.lookup import marks_on
from monitor.outputs.web.messages import Query, RequestError, instant
from monitor.store.marks.mark_checks import check_mark, covered_series
from monitor.store.marks.mark_files import add_mark, end_mark, remove_mark


class _Ending(BaseModel):
    model_config = ConfigDict(extra="forbid")

    end: str | None = None


class _NewMark(_Ending):
    action: Action
    match: str
    start: str | None = None
    length: Duration | None = Field(None, alias="for")
    note: str = ""
    visit_kind: VisitKind | None = None
    offset: float | None = None
    author: str = ""


_Body = TypeVar("_Body", bound=BaseModel)


def listed(view: DaemonView, query: Query) -> dict[str, Any]:
    marks = view.archive.marks()
    chosen = marks_on(marks, query["series"]) if "series" in query else marks
    return {"marks": [mark.as_json() for mark in sorted(chosen, key=lambda mark: -mark.start)]}


def add(view: DaemonView, body: bytes, user: str) -> dict[str, Any]:
    given, zone, present = _parsed(_NewMark, body), view.status().timezone, now()
    if given.action != "ignore" and (given.end or given.length):
        raise RequestError(400, "only ignore takes end or for")
    if given.action != "visit" and (given.visit_kind or given.offset is not None):
        raise RequestError(400, "only visit takes visit_kind or offset")
    if given.end and given.length:
        raise RequestError(400, "end and for cannot be combined")
    start = instant(given.start, "start", zone) or present
    end = instant(given.end, "end", zone) or start + (given.length or 2 * HOUR)
    mark = Mark(
        action=given.action,
        match=given.match,
        start=start,
        end=end if given.action == "ignore" else None,
        note=given.note.strip(),
        visit_kind=(given.visit_kind or "calibrated") if given.action == "visit" else None,
        offset=given.offset,
        author=given.author.strip() or user,
        made=present,
    )
    with _refusing(400):
        check_mark(mark, present)
        covered_series(
            mark.match, {one.name for one in view.snapshot().series} | {one.name for one in view.archive.series()}
        )
    with _refusing(500):
        add_mark(view.archive.folder, mark)
    return {"mark": mark.as_json()}


def end(view: DaemonView, mark_id: str, body: bytes) -> dict[str, Any]:
    """Give a period of maintenance another end, by default now."""
    mark, time = _found(view, mark_id), instant(_parsed(_Ending, body).end, "end", view.status().timezone) or now()
    if mark.action != "ignore":
        raise RequestError(400, "only ignore has an end")
    with _refusing(400):
        check_mark(replace(mark, end=time), now())
    with _refusing(500):
        return {"mark": end_mark(view.archive.folder, mark, time).as_json()}


def undo(view: DaemonView, mark_id: str) -> dict[str, Any]:
    mark = _found(view, mark_id)
    with _refusing(500):
        remove_mark(view.archive.folder, mark)
    return {"mark": mark.as_json()}


def _found(view: DaemonView, mark_id: str) -> Mark:
    for mark in view.archive.marks():
        if mark.id == mark_id:
            return mark
    raise RequestError(404, "there is no such mark; it may have been undone already")


def _parsed(model: type[_Body], body: bytes) -> _Body:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise RequestError(400, ": ".join([*map(str, first["loc"][:1]), cause])) from None


@contextmanager
def _refusing(status: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RequestError(status, str(error)) from None
