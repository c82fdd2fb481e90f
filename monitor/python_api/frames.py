"""The caller's frame on its way in, and results on their way out in the same library, zone and index."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints
from zoneinfo import available_timezones

import narwhals as nw
import numpy as np
import polars as pl

TIME = pl.Datetime("ms", "UTC")
_DTYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}


@dataclass(frozen=True)
class Caller:
    """How the caller holds data. One who gave a path, an array or a dict gets polars frames."""

    library: str = "polars"
    index: Any = None
    """Of a pandas frame."""
    time_column: Any = None
    """The frame's first column of datetimes, as it was given."""
    zone: str | None = None
    """The zone in which times are shown. None is UTC."""
    naive: bool = False
    """Whether the caller's datetimes name no zone, so that the results' do not either."""

    def frame(self, result: pl.DataFrame) -> Any:
        """`result` in the caller's library. If the caller's times are an index, a leading `time` becomes one too."""
        native = self._native(result)
        indexed = self.index is not None and self.index.dtype.kind == "M" and result.columns[:1] == ["time"]
        return native.set_index("time").rename_axis(self.index.name) if indexed else native

    def by_row(self, result: pl.DataFrame) -> Any:
        """The same for a result with a row for each of the caller's rows, whose index or time column it gets."""
        native = self._native(result)
        if self.index is not None:
            native.index = self.index
        if (time := self.time_column) is not None and time.name not in result.columns:
            if self.index is None:
                return native.insert_column(0, time)
            native.insert(0, time.name, time.array)
        return native

    def local(self, result: pl.DataFrame) -> pl.DataFrame:
        """With its datetimes as the caller writes them."""
        times = pl.selectors.datetime().dt.convert_time_zone(self.zone or "UTC")
        return result.with_columns(times.dt.replace_time_zone(None) if self.naive else times)

    def _native(self, result: pl.DataFrame) -> Any:
        result = self.local(result)
        if self.library == "polars":
            return result
        # Through numpy, which holds datetimes in UTC, since polars' own conversion needs pyarrow.
        frame = nw.from_dict({column.name: _array(column) for column in result}, backend="pandas")
        for name in result.select(pl.selectors.datetime(time_zone="*")).columns:
            frame = frame.with_columns(
                nw.col(name).dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone or "UTC")
            )
        return frame.to_native()


def _array(column: pl.Series) -> np.ndarray:
    if column.dtype.is_nested():
        return np.fromiter(column.to_list(), object, len(column))
    return column.to_numpy(writable=True)


def accept(data: Any, keep_index: bool = False) -> tuple[Any, Caller]:
    """A frame or series in a form that the table reader takes, and its caller. Anything else passes as it is.

    An index of times or names becomes columns, unless `keep_index`.
    """
    given = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(given, nw.Series):
        given = given.alias("value" if given.name in (None, "") else str(given.name)).to_frame()
    elif isinstance(given, nw.LazyFrame):
        given = given.collect()
    if not isinstance(given, nw.DataFrame):
        return data, Caller()
    if not given.implementation.is_pandas():
        table = given.to_polars()
        time = next((column for column in table if column.dtype in (pl.Datetime, pl.Date)), None)
        return table, Caller(time_column=time, **_zone(time.dtype if time is not None else None))
    original = table = given.to_native()
    index = original.index
    table = table.set_axis(["/".join(map(str, one)) if isinstance(one, tuple) else one for one in table], axis=1)
    if hasattr(index, "to_timestamp"):
        table = table.set_axis(index.to_timestamp())
    if keep_index:
        table = table.reset_index(drop=True)
    elif table.index.dtype.kind not in "iuM":
        table = table.reset_index(allow_duplicates=True)
    time = next((column for _, column in original.items() if column.dtype.kind == "M"), None)
    kinds = [one.dtype for one in (table.index, *(column for _, column in table.items())) if one.dtype.kind == "M"]
    return table, Caller(library="pandas", index=index, time_column=time, **_zone(kinds[0] if kinds else None))


def _zone(kind: Any) -> dict[str, Any]:
    """What a pandas or polars type of datetimes says of their zone."""
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    known = zone is not None and (str(zone) == "UTC" or str(zone) in available_timezones())
    return {"zone": str(zone) if known else None, "naive": kind is not None and zone is None}


def datetimes(name: str, milliseconds: Any) -> pl.Series:
    """From epoch milliseconds, with None or NaN where there is no time."""
    return pl.Series(name, milliseconds, nan_to_null=True).cast(pl.Int64).cast(TIME)


def rows_of(kind: Any, items: Sequence[Any], times: Collection[str] = ()) -> pl.DataFrame:
    """A row for each instance of the dataclass `kind`, with its plain fields. Those named in `times` are epoch ms."""
    hints: Mapping[str, Any] = get_type_hints(kind)
    columns = []
    for name in (one.name for one in dataclasses.fields(kind)):
        if dtype := _dtype(hints[name]):
            values = [list(value) if isinstance(value := getattr(item, name), tuple) else value for item in items]
            column = pl.Series(name, values, dtype, strict=False)
            columns.append(column.cast(TIME) if name in times else column)
    return pl.DataFrame(columns)


def _dtype(hint: Any) -> Any:
    if get_origin(hint) is Literal:
        return pl.String
    if not get_args(hint):
        return _DTYPES.get(hint)
    inner = _dtype(get_args(hint)[0])
    return pl.List(inner) if inner and get_origin(hint) in (tuple, list) else inner
