"""Ranking the other series by their proximity to one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

import numpy as np

from connectors.core.exceptions import InputError
from connectors.tables.cells import some
from monitor.analysis.common.features import increments, standardised, without_season
from monitor.analysis.proximity.attribute_types import attribute_type
from monitor.analysis.proximity.comparison import SeriesComparison, why_meaningless
from monitor.analysis.proximity.measures import DISTANCES, Measure
from monitor.grid.table import Table


@dataclass(frozen=True)
class Match:
    series: str
    steps: int
    """How many it shares with the series asked about."""
    scores: dict[Measure, float | None]


@dataclass(frozen=True)
class Ranking:
    series: str
    measures: list[Measure]
    matches: list[Match]
    """The closest by the first measure comes first."""
    notes: list[str]


def rank_similar(
    table: Table,
    name: str,
    measures: Sequence[Measure] = (),
    *,
    every_measure: bool = False,
    deseason: bool = False,
    raw: bool = False,
    half_life: int | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Ranking:
    """With no `measures`, by the first that suits the series."""
    i = _position(table, name)
    comparison = _comparison(table, deseason, raw, half_life)
    name, type = table.series[i].name, comparison.types[i]
    reasons = {one: why_meaningless(one, type, table.series[i].kind) for one in get_args(Measure)}
    suitable = [one for one, reason in reasons.items() if reason is None]
    for measure in measures:
        if reason := reasons[measure]:
            raise InputError(
                f"{measure} is meaningless for {name} ({type}): {reason}. Use one of: {', '.join(suitable)}"
            )
    usual: Measure = "correlation" if "correlation" in suitable else "information"
    chosen = list(dict.fromkeys([*(measures or [usual]), *(suitable if every_measure else ())]))
    notes = list(table.notes)
    notes += [f"no {one} for {name} ({type}): {why}" for one, why in reasons.items() if why and every_measure]

    matches, unscored = [], dict[tuple[str, str], list[str]]()
    for j, other in enumerate(table.series):
        progress(j / len(table.series))
        if j == i:
            continue
        scores: dict[Measure, float | None] = dict.fromkeys(chosen)
        for measure in chosen:
            reason = comparison.objection(measure, i, j)
            if reason is None and np.isfinite(score := comparison.score(measure, i, j)):
                scores[measure] = score
            else:
                unscored.setdefault((measure, reason or "one of the two does not vary"), []).append(other.name)
        if any(score is not None for score in scores.values()):
            matches.append(Match(other.name, int(comparison.overlap(i, j).sum()), scores))
    by_reason: dict[str, list[str]] = {}
    for (what, why), names in unscored.items():
        by_reason.setdefault(f"{some(names, 3)}: {why}", []).append(what)
    notes += [f"no {', '.join(left_out)} for {why}" for why, left_out in by_reason.items()]
    matches.sort(key=lambda one: (_remoteness(chosen[0], one.scores[chosen[0]]), one.series))
    return Ranking(name, chosen, matches, notes)


def _remoteness(measure: Measure, score: float | None) -> float:
    """A series that mirrors another says as much about it as one that follows it."""
    if score is None:
        return np.inf
    return round(score if measure in DISTANCES else -abs(score), 10)


def _position(table: Table, name: str) -> int:
    names = [one.name for one in table.series]
    fitting = [one for one in names if f"/{one}".casefold().endswith(f"/{name}".casefold())]
    if name in names or len(fitting) == 1:
        if len(names) == 1:
            raise InputError(f"{names[0]} is the only series, so there is nothing to compare it with")
        return names.index(name if name in names else fitting[0])
    near = (fitting or get_close_matches(name, names, 3) or names)[:5]
    raise InputError(f"there is no series {name!r}; name one such as {', '.join(map(repr, near))}")


def _comparison(table: Table, deseason: bool, raw: bool, half_life: int | None) -> SeriesComparison:
    values, types = np.array(table.values, order="F"), []
    for j, series in enumerate(table.series):
        if series.kind == "counter":
            values[:, j] = increments(values[:, j])
        type = attribute_type(series, values[:, j])
        if deseason and type in ("interval", "ratio") and np.isfinite(values[:, j]).any():
            values[:, j], type = without_season(values[:, j], table), "interval"
        types.append(type)
    weights = 0.5 ** np.minimum((table.time[-1] - table.time) / half_life, 500) if half_life else None
    return SeriesComparison(table.series, types, values, values if raw else standardised(values.T).T, weights)
