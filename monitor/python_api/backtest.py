"""`monitor.backtest`"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.times import duration_text, parse_duration
from monitor.alerts.alert import Alert
from monitor.analysis.backtest.outputs import prepare_folder, score_columns, write_outputs
from monitor.analysis.backtest.run import replayable, run_backtest
from monitor.analysis.common.job_inputs import Inputs
from monitor.engine.views import Backtest, SeriesView
from monitor.grid.cadence import cadences, common_step
from monitor.outputs.display import plural
from monitor.outputs.web.backtest_report import unwatched
from monitor.python_api.data import read_data
from monitor.python_api.frames import Caller, datetimes, rows_of
from monitor.python_api.keywords import ENGINE, READING, read_options
from monitor.python_api.results import Result, fields_of
from monitor.python_api.visits import given_marks

_TRACED = ("observed", "expected", "low", "high", "score")


@dataclass(frozen=True, repr=False, kw_only=True)
class BacktestResult(Result, Backtest):
    notes: Sequence[str]
    """What was inferred or skipped in reading the data."""
    _caller: Caller = field(compare=False)
    _row_times: NDArray[np.float64] | None = field(compare=False)

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        frame = self._caller.frame
        return {
            "rows": self._rows,
            "scores": lambda: frame(self._scores()),
            "series_scores": lambda: frame(self._series_scores()),
            "alerts": lambda: frame(self._alerts()),
            "traces": lambda: frame(self._traces()),
            "series": lambda: frame(rows_of(SeriesView, self.snapshot.series, ("last_seen",))),
        }

    def _summary(self) -> tuple[str, Sequence[pl.DataFrame]]:
        size = f"{plural(len(self.time), 'step')} of {plural(len(self.snapshot.series), 'series')}"
        alerts = self._caller.local(self._alerts().select("series", "kind", "fired", "resolved", "summary"))
        return f"{plural(len(self.alerts), 'alert')} in {size}. {unwatched(self) or ''}".strip(), [alerts]

    def _scores(self) -> pl.DataFrame:
        scores = {"score": self.score, "alarm": self.alarm, "evidence": self.evidence}
        return pl.DataFrame({"time": datetimes("time", self.time), **scores}, nan_to_null=True)

    def _rows(self) -> Any:
        if (times := self._row_times) is None:
            return self._caller.frame(self._scores())
        step = pl.Series(np.maximum(np.searchsorted(self.time, times, side="right") - 1, 0))
        rows = self._scores().drop("time").select(pl.all().gather(step.set(pl.Series(np.isnan(times)), None)))
        return self._caller.by_row(rows.with_columns(pl.col("alarm").fill_null(False)))

    def _series_scores(self) -> pl.DataFrame:
        scores = pl.DataFrame(dict(zip(score_columns(self), self.series_scores.T, strict=True)), nan_to_null=True)
        return scores.insert_column(0, datetimes("time", self.time))

    def _alerts(self) -> pl.DataFrame:
        return rows_of(Alert, self.alerts, ("fired", "since", "resolved", "updated"))

    def _traces(self) -> pl.DataFrame:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([np.empty(0), *(getattr(one, name) for one in self.traces.values())])

        owner = np.repeat(np.arange(len(self.traces)), [len(one.time) for one in self.traces.values()])
        keys = {
            "time": datetimes("time", joined("time")),
            "series": pl.Series(list(self.traces), dtype=pl.String)[owner],
        }
        return pl.DataFrame(keys | {name: joined(name) for name in _TRACED}, nan_to_null=True)


def backtest(
    data: Any = None,
    *,
    config: Any = None,
    train: int | str | timedelta | None = None,
    out: str | PathLike[str] | None = None,
    visits: Any = None,
    scheduler: str | None = None,
    **settings: Any,
) -> BacktestResult:
    """Replay history, and return the scores and alerts that the daemon would have given.

    `data` is a pandas or polars frame or series, a 2-D array with a row per step, or paths. Without it, what the daemon
    of `config` has stored is read. The first `train` steps, or that long, only teach. With `out`, the command's files
    are written to that folder. `visits` is a table of visits, as a path or a frame. `settings` are the command's other
    options and the config's keys for the engine, such as `step="5min"`, `budget=0.5` and `start="2026-03-10"`.
    Bad input raises a ValueError.

    The result has `time`, `score`, `alarm`, `evidence` and `alerts`. `traces[name]` has a series' `time`, `observed`,
    `expected`, `low`, `high` and `score`. `snapshot` has the final `series` and `links`, and `series_scores` has a
    column for each of those series.
    """
    options = read_options("backtest", config, settings, READING | ENGINE)
    given = read_data(data, options)
    inputs, daemon = given.inputs, options.config
    if out:
        prepare_folder(Path(out), given.files)
    marks, unmatched = given_marks(given, visits, options)
    readings, left_out = replayable(inputs.readings)
    notes = [*inputs.notes, *left_out, *unmatched]
    result = run_backtest(
        readings,
        inputs.settings,
        train=_steps(train, inputs),
        marks=marks,
        scheduler=scheduler or (daemon.scheduler if daemon else None),
    )
    if out:
        write_outputs(result, Path(out), given.files, inputs.settings, notes, marks)
    times = None if given.rows is None else given.row_times()
    return BacktestResult(**fields_of(result), notes=notes, _caller=given.caller, _row_times=times)


def _steps(train: int | str | timedelta | None, inputs: Inputs) -> int | None:
    if train is None or (isinstance(train, int | np.integer) and not isinstance(train, np.timedelta64)):
        return train
    try:
        length = parse_duration(duration_text(train))
    except ValueError as error:
        raise InputError(f"train: {error}, nor a number of steps") from None
    return -(-length // (inputs.settings.step or common_step(cadences(inputs.readings))))
