"""`monitor.learn_graph`. With an array, no data frame library is imported until a frame is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.analysis.graph.run import graph_of, graph_of_array, refuse_unused
from monitor.models.graph import Edge, Graph, Node
from monitor.models.settings import FamilyName
from monitor.outputs.display import plural
from monitor.python_api.keywords import GRID, READING, read_options
from monitor.python_api.results import Result, fields_of

if TYPE_CHECKING:
    import polars as pl

    from monitor.python_api.frames import Caller

_MODEL = frozenset({"method", "lags", "penalty", "fdr"})


@dataclass(frozen=True, repr=False, kw_only=True)
class GraphResult(Result, Graph):
    notes: Sequence[str] = field(compare=False)
    """What was inferred or skipped in reading the data."""
    _step: int | None = field(compare=False)
    _caller: "Caller | None" = field(compare=False)

    def _frames(self) -> Mapping[str, Callable[[], Any]]:
        from monitor.python_api.frames import Caller, rows_of

        frame = (self._caller or Caller()).frame
        return {
            "edges": lambda: frame(self._edges()),
            "associations": lambda: frame(rows_of(Edge, self.associations)["source", "target", "strength", "sign"]),
            "series": lambda: frame(rows_of(Node, self.series)),
        }

    def _summary(self) -> tuple[str, Sequence["pl.DataFrame"]]:
        counts = f"{plural(len(self.edges), 'edge')} and {plural(len(self.associations), 'same-step association')}"
        headline = f"{counts} among {plural(len(self.series), 'series')}, by {self.method} with lags up to {self.lags}"
        return headline, [self._edges().drop("lags", "p_value")]

    def _edges(self) -> "pl.DataFrame":
        import polars as pl

        from monitor.python_api.frames import rows_of

        edges = rows_of(Edge, self.edges)
        if self._step is None:
            return edges
        return edges.insert_column(3, (edges["lag"] * self._step).cast(pl.Duration("ms")).alias("delay"))


def learn_graph(
    values: Any = None,
    *,
    config: Any = None,
    families: Mapping[str, FamilyName] | None = None,
    threads: int = 1,
    **settings: Any,
) -> GraphResult:
    """Which series predict which.

    `values` is a pandas or polars frame, paths, or a 2-D array with a row per step and NaN where a reading is missing.
    An array's series are named "0", "1" and so on. Without `values`, what the daemon of `config` has stored is read.
    `settings` are the command's other options, such as `method`, `lags` and `step`. Bad input raises a ValueError.

    `families` maps patterns to families, and `threads` is 1 by default. The result has `edges`, `associations` and
    `series`.
    """
    options = read_options("learn_graph", config, settings, READING | GRID | _MODEL)
    given = {name: value for name, value in settings.items() if value is not None}
    refuse_unused(options.engine.model.method, given, "{option} needs method={method!r}")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    plain = config is None and given.keys() <= _MODEL
    if plain and isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in "biuf":
        graph = graph_of_array(np.asarray(values), options.engine.model, families or {}, threads)
        return GraphResult(**fields_of(graph), notes=[], _step=None, _caller=None)

    from monitor.python_api.data import read_data

    data = read_data(values, options, untimed=True, skip_ignored=True)
    notes = list(data.inputs.notes)
    graph, step = graph_of(data.inputs.readings, data.inputs.settings, families or {}, threads, show_notes=notes.extend)
    return GraphResult(**fields_of(graph), notes=notes, _step=step, _caller=data.caller)
