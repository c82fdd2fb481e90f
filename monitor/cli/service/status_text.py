"""The status in a terminal. Piped, it has every series, and no line is folded."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from connectors.core.times import now, parse_iso
from monitor.analysis.common.aligning import padded
from monitor.outputs.display import ago, counted, local_times, plural, printable, reading, score

ROWS = 40
_COLOURS = {
    **dict.fromkeys(("bad", "alerting", "down"), "red"),
    **dict.fromkeys(("warn", "silent"), "yellow"),
    **dict.fromkeys(("good", "watched", "up"), "green"),
    "learning": "blue",
}
_ORDER = ("alerting", "silent", "watched", "learning", "set aside")

Json = Mapping[str, Any]


def show_status(report: Json, url: str, every: bool, zone: str) -> None:
    console = Console(soft_wrap=True)
    firing = [alert for alert in report["alerts"] if not alert["resolved"]]
    lines = [
        *(_running(report["status"], url) if report["running"] else _stopped(report)),
        *_alerts("Open alerts", firing, zone),
        *_series(report["series"], firing, zone, ROWS if console.is_terminal and not every else None),
        *_alerts("Resolved lately", [alert for alert in report["alerts"] if alert["resolved"]], zone),
        *(_sources(report["status"]["sources"]) if report["running"] else ()),
    ]
    if console.is_terminal:
        console.print(*lines, sep="\n")
    else:
        print(*(line.plain for line in lines), sep="\n")


def _running(status: Json, url: str) -> Iterable[Text]:
    yield _text(status["summary"], f"bold {_COLOURS[status['tone']]}")
    yield from (_text(problem, "red") for problem in status["problems"])
    yield from (_text(damage, "yellow") for damage in status["store_damage"])
    if not status["config_ok"]:
        yield _text("The last reload was refused, so the earlier settings still apply.", "yellow")
    yield _text(f"Series: {counted(status['series']) if any(status['series'].values()) else 'none yet'}")
    refit = f"last refit {_ago(status['last_refit'])}" if status["last_refit"] else "no refit since"
    yield _text(f"Started {_ago(status['started'])}; {refit}; pages at {url}/")


def _stopped(report: Json) -> Iterable[Text]:
    yield _text("grangerd is not answering", "bold red")
    yield from map(_text, report["errors"])
    if stored := report["status"]:
        yield _text(
            f"{stored['state_dir']} holds {plural(stored['stored_series'], 'series')}, last read "
            f"{_ago(stored['last_reading'])}. What follows is as the daemon last saved it."
        )


def _alerts(title: str, alerts: Sequence[Json], zone: str) -> Iterable[Text]:
    if alerts:
        yield from (Text(), _text(title, "bold"))
    for alert in alerts:
        resolved = f", resolved {_ago(alert['resolved'])}" if alert["resolved"] else ""
        name = _text(alert["series"], "" if resolved else "bold red")
        yield Text.assemble("  ", name, f"  {alert['kind']}, fired {_ago(alert['fired'])}{resolved}")
        dated = f"As of {alert.get('updated') or alert['fired']}: " if resolved else ""
        yield _text(local_times(f"    {dated}{alert['summary']}", zone, named=True))


def _series(series: Sequence[Json], firing: Sequence[Json], zone: str, most: int | None) -> Iterable[Text]:
    alerting = {name for one in firing if one["kind"] != "silent" for name in (one["series"], *one["members"])}
    rows = [("alerting" if one["name"] in alerting else one["state"].replace("_", " "), one) for one in series]
    hidden = max(0, len(rows) - most) if most else 0
    rows.sort(key=lambda row: (_ORDER.index(row[0]), -(row[1]["score"] or 0) if hidden else 0))
    yield from _table(
        ("Series", "State", "Observed", "Expected", "Score", "Last seen", ""),
        [
            (
                one["name"],
                state,
                reading(one["value"], one["unit"], one["states"]),
                reading(one["expected"], one["unit"], one["states"]),
                score(one["score"]),
                _ago(one["last_seen"]),
                "" if one["state"] == "watched" else local_times(one["reason"], zone, named=True),
            )
            for state, one in rows[:most]
        ],
    )
    if hidden:
        yield _text(f"and {hidden:,} more: add a word to search for, or --all", "dim")


def _sources(sources: Sequence[Json]) -> Iterable[Text]:
    return _table(
        ("Source", "State", "Stored", "Refused", "Last reading", ""),
        [
            (
                one["name"],
                "up" if one["up"] else "down",
                f"{one['stored']:,}",
                counted(one["rejected"]),
                _ago(one["last_reading"]),
                one["detail"],
            )
            for one in sources
        ],
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterable[Text]:
    """The second column is a state, and takes its colour. Not rich's Table, which takes seconds on 10,000 rows."""
    if not rows:
        return
    yield Text()
    for row, cells in zip((header, *rows), padded([header, *rows], 60), strict=True):
        name, state, *rest = (cell + "  " for cell in cells)
        style = "bold" if row is header else ""
        yield Text.assemble(name, (state, _COLOURS.get(row[1], "")), "".join(rest).rstrip(), style=style)


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def _ago(time: str | None) -> str:
    return ago(parse_iso(time) if time else None, now())
