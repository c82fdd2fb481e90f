"""The dependency graph of a stretch of history: the job behind `grangerd graph` and `monitor.learn_graph`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.series import Series
from monitor.models.data.period import implied_clock
from monitor.models.data.screening import MIN_ROWS
from monitor.models.granger.network import fit_network
from monitor.models.granger.problem import Progress
from monitor.models.graph import Graph
from monitor.models.settings import FamilyName, Method, ModelSettings

if TYPE_CHECKING:
    from connectors.core.readings import Readings
    from monitor.engine.settings import EngineSettings

MAX_SERIES = {"itgh": 5000, "hggm": 2000, "granger": 2000}
MAX_STEPS = 2_000_000
MAX_VALUES = {"itgh": 50_000_000, "hggm": 50_000_000, "granger": 10_000_000}
MAX_PRODUCTS = 250_000_000
"""Entries of the Gram matrix that a method holds."""
_MOST_SHORT_SERIES = 100  # that are too short for a model, and still listed in the graph


def refuse_unused(method: Method, given: Mapping[str, object], message: str) -> None:
    """An option of another method would be ignored. `message` names the `option` and its `method`."""
    for option, owner in (("penalty", "hggm"), ("fdr", "granger")):
        if given.get(option) and method != owner:
            raise InputError(message.format(option=option, method=owner))


def graph_of_array(values: NDArray[Any], settings: ModelSettings, families: Mapping[str, str], threads: int) -> Graph:
    """From a row per step. The series are named by their numbers."""
    return _learn(values, None, [Series(str(i)) for i in range(values.shape[1])], settings, families, threads)


def graph_of(
    readings: "Readings",
    settings: "EngineSettings",
    families: Mapping[str, str],
    threads: int,
    progress: Progress = lambda fraction: None,
    show_notes: Callable[[Sequence[str]], None] = lambda notes: None,
) -> tuple[Graph, int | None]:
    """The graph, and its step in ms if that is known. `families` may have patterns for names."""
    from monitor.analysis.common.series_settings import configured
    from monitor.engine.settings import matches
    from monitor.grid.strays import only_series
    from monitor.grid.table import to_table

    counts = np.bincount(readings.index, minlength=len(readings.series))
    if np.count_nonzero(kept := counts >= MIN_ROWS) + _MOST_SHORT_SERIES < len(counts):
        kept[:_MOST_SHORT_SERIES] |= not kept.any()
        readings, notes = only_series(readings, kept)
        show_notes(notes)
    own = [settings.for_series(one.name) for one in readings.series]
    timed = readings.timed
    table = to_table(configured(readings, settings), settings.step if timed else None, settings.timezone)
    show_notes(table.notes)
    clock, step = (table.clock, table.step) if timed else (None, settings.step)
    if clock is None and step:
        clock = np.arange(len(table.time)) * step

    names = [one.name for one in table.series]
    chosen: dict[str, str] = {given.match: given.family for given in own if given.family and given.match in names}
    for pattern, family in families.items():
        chosen |= dict.fromkeys([name for name in names if matches(pattern, name)] or [pattern], family)
    return _learn(table.values, clock, table.series, settings.model, chosen, threads, progress), step


def _learn(
    values: NDArray[Any],
    clock: NDArray[np.int64] | None,
    series: Sequence[Series],
    settings: ModelSettings,
    families: Mapping[str, Any],
    threads: int,
    progress: Progress = lambda fraction: None,
) -> Graph:
    _check(values, series, settings, families)
    if threads < 1:
        raise InputError("threads: there must be at least 1")
    clock = implied_clock(values) if clock is None else clock
    with ThreadPoolExecutor(threads, thread_name_prefix="graph") as pool:
        mapper = pool.map if threads > 1 else map
        return fit_network(values, clock, series, settings, families, mapper=mapper, progress=progress).graph


def _check(
    values: NDArray[Any], series: Sequence[Series], settings: ModelSettings, families: Mapping[str, str]
) -> None:
    steps, width = values.shape
    if steps < MIN_ROWS:
        raise InputError(f"a graph needs at least {MIN_ROWS} steps, one in each row; there are {steps}")
    if settings.lags and settings.lags > steps // 3:
        raise InputError(f"{settings.lags} lags need at least {3 * settings.lags} steps; there are {steps}")
    if width > MAX_SERIES[settings.method]:
        raise InputError(f"{settings.method} takes up to {MAX_SERIES[settings.method]:,} series; there are {width:,}")
    if steps > MAX_STEPS or values.size > MAX_VALUES[settings.method]:
        raise InputError(
            f"{width:,} series of {steps:,} steps are too many: {settings.method} takes up to {MAX_STEPS:,} steps "
            f"and {MAX_VALUES[settings.method]:,} values; "
            "choose a shorter period or a longer step"
        )
    blocks = (settings.lags or 3) + 1
    if width**2 * (blocks if settings.method == "itgh" else 3 * blocks**2) > MAX_PRODUCTS:
        raise InputError(
            f"{width:,} series at {blocks - 1} lags are too many for {settings.method}: choose fewer of either"
        )
    names = {one.name for one in series}
    for name, family in families.items():
        if name not in names:
            raise InputError(f"a family is given for {name!r}, but no series has that name")
        if family not in get_args(FamilyName):
            raise InputError(f"{family!r} is not one of the families: {', '.join(get_args(FamilyName))}")
