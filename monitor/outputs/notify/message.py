"""Notices as one message for a person, however many there are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from connectors.core.times import SECOND
from monitor.outputs.display import local_times, printable
from monitor.outputs.notify.destination import NotifierContext
from monitor.outputs.notify.notice import DEAF, Notice, listed

LENGTHS = ((10, 100), (3, 20), (1, 3))
"""How many alerts get a sentence, and how many more are named. The first that fits the service is used."""
_MENTION = re.compile(r"<(?=[!@#])|@(?=(?:everyone|here|channel|room|all)\b)")

Change = Literal["firing", "resolved", "closed"]


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    change: Change
    """The most urgent in it."""


def compose(notices: Sequence[Notice], context: NotifierContext, max_length: int) -> Message:
    """`max_length` is that of the title and the body together."""
    ordered = sorted(notices, key=_urgency)
    # An alert that gives way to a graver one is told of, but is no news of its own.
    news = [notice for notice in ordered if notice.ended_by != "superseded"] or ordered
    title = _title(news)
    link = context.pages + (news[0].page if len(news) == 1 else "/alerts")
    for sentences, names in LENGTHS:
        lines = [_sentence(notice, context.timezone) for notice in ordered[:sentences]]
        for change in dict.fromkeys(map(_change, ordered[sentences:])):
            rest = tuple(_subject(notice) for notice in ordered[sentences:] if _change(notice) == change)
            lines.append(f"Also {change}: {listed(rest, names)}.")
        body = "\n\n".join([*map(_as_text, lines), link])
        if len(title) + len(body) <= max_length:
            break
    return Message(_as_text(title), body, _change(news[0]))


def _change(notice: Notice) -> Change:
    """Only an alert that healed is called resolved."""
    return "firing" if notice.resolved is None else "closed" if notice.ended_by else "resolved"


def _urgency(notice: Notice) -> tuple[bool, bool, int, str]:
    """A leak must not be lost among the drifting sensors."""
    return notice.resolved is not None, notice.kind not in (DEAF, "limit"), notice.fired, notice.series


def _subject(notice: Notice) -> str:
    return f"grangerd on {notice.series}" if notice.kind == DEAF else notice.series


def _title(notices: Sequence[Notice]) -> str:
    if len(notices) == 1:
        return f"{_change(notices[0]).capitalize()}: {_subject(notices[0])} ({notices[0].kind})"
    return "Alerts: " + ", ".join(f"{count:,} {change}" for change, count in Counter(map(_change, notices)).items())


def _sentence(notice: Notice, timezone: str) -> str:
    summary = local_times(notice.summary, timezone, named=True)
    if notice.resolved is None:
        return summary
    fired, ended = (
        datetime.fromtimestamp(when / SECOND, ZoneInfo(timezone)).strftime("%Y-%m-%d %H:%M %Z")
        for when in (notice.fired, notice.resolved)
    )
    sentence = f"{_subject(notice)}: {notice.ending}. Its {notice.kind} alert lasted from {fired} to {ended}."
    return f"{sentence} It said: {summary}" if notice.missed else sentence


def _as_text(text: str) -> str:
    """A series' name must neither forge a line or a header, nor call a whole chat room: a zero-width space stops it."""
    return _MENTION.sub("\\g<0>\u200b", printable(text))
