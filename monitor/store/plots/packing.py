"""A trace as few bytes, for the stored bands and for reports. web/static/sources.js reads the same form.

The bytes are deflated. They hold the number of rows, then seven columns: time, observed, expected, the band's reach
below and above that, score and flag. A column is a unit (float64), a width in bytes, and for each row the change from
the row before in whole units: zigzag coded, plus one, with 0 for a missing value, and laid out byte plane by byte
plane. A width of 0 means plain float64 values.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.engine.views import Trace
from monitor.store.plots.traces import columns_of

Values = NDArray[np.float64]

_HEAD = struct.Struct("<dB")
_SCORE_UNIT, _TOP_SCORE = 0.01, 1000
_LARGEST = 2**48  # JavaScript's numbers must hold every change exactly


def pack(trace: Trace) -> bytes:
    time, *columns = columns_of(trace)
    return pack_many(time, [column[None] for column in columns])[0]


def pack_many(time: NDArray[np.int64], columns: Sequence[np.ndarray]) -> list[bytes]:
    """The traces of several series at once. `columns` are those of a trace after its time, each with a row a series.

    Readings with up to six decimals come back exactly; the band, to 4% of its usual width or better.
    """
    observed, expected, low, high, score, flag = (np.ascontiguousarray(one, np.float64) for one in columns)
    with np.errstate(all="ignore"):
        own, ones = _reading_units(observed), np.ones(len(observed))
        width = _quantile(np.where(high > low, high - low, np.nan), 0.5)
        unit = np.where(np.isnan(width), own, _power_of_ten(width / 25))
        [times] = _column(time[None].astype(np.float64), np.array([np.gcd.reduce(time) or 1], np.float64))
        packed = (
            _column(observed, own),
            *(_column(values, unit) for values in (expected, expected - low, high - expected)),
            _column(np.minimum(score, _TOP_SCORE), _SCORE_UNIT * ones),
            _column(flag, ones),
        )
    head = struct.pack("<I", len(time)) + times
    return [zlib.compress(b"".join([head, *parts]), 4) for parts in zip(*packed, strict=True)]


def unpack(packed: bytes) -> Iterator[Trace]:
    """The traces that were packed one after another. Raises zlib.error at one that is damaged."""
    while packed:
        inflater = zlib.decompressobj()
        data, packed = inflater.decompress(packed), inflater.unused_data
        if not inflater.eof:
            raise zlib.error("cut short")
        (rows,), at, columns = struct.unpack_from("<I", data), 4, []
        while at < len(data):
            unit, width = _HEAD.unpack_from(data, at)
            body = np.frombuffer(data, np.uint8, rows * (width or 8), at + _HEAD.size)
            columns.append(_values(body.reshape(width, rows), unit) if width else body.view("<f8"))
            at += _HEAD.size + len(body)
        time, observed, expected, below, above, score, flag = columns
        low, high = expected - below, expected + above
        yield Trace(time.astype(np.int64), observed, expected, low, high, score, flag.astype(np.uint8))


def _reading_units(values: Values) -> Values:
    """For each series, the last decimal that it uses, or else what keeps five digits and a thousandth of its spread."""
    telling = np.where(values != 0, values, np.nan)
    spread = _quantile(telling, 0.9) - _quantile(telling, 0.1)
    units = _power_of_ten(np.fmin(_quantile(np.abs(telling), 0.5) / 1e4, np.where(spread > 0, spread / 1e3, np.nan)))
    single = ((values.astype(np.float32) == values) | np.isnan(values)).all(axis=1, keepdims=True)
    tolerance = np.abs(values) * np.where(single, 6e-8, 1e-15)
    for decimals in range(6, -1, -1):
        units[~(np.abs(values.round(decimals) - values) > tolerance).any(axis=1)] = 10.0**-decimals
    return units


def _quantile(values: Values, share: float) -> Values:
    """Of each row's finite values; NaN if it has none. numpy's own would take the rows one at a time."""
    finite = np.isfinite(values)
    ranked = np.sort(np.pad(np.where(finite, values, np.nan), ((0, 0), (0, 1)), constant_values=np.nan), axis=1)
    return ranked[np.arange(len(values)), (share * finite.sum(axis=1)).astype(np.intp)]


def _power_of_ten(sizes: Values) -> Values:
    return 10.0 ** np.floor(np.log10(np.clip(sizes, 1e-300, 1e300)))


def _column(values: Values, units: Values) -> list[bytes]:
    present = np.isfinite(values)
    scaled = np.where(present, np.rint(values / units[:, None]), 0)
    too_large = ~(np.abs(scaled) <= _LARGEST).all(axis=1)
    whole = scaled.astype(np.int64)
    if not present.all():  # a change counts from the last value before the gap
        whole = np.take_along_axis(whole, np.maximum.accumulate(present * np.arange(values.shape[1]), axis=1), axis=1)
    change: NDArray[np.int64] = np.diff(whole, prepend=0)
    codes = ((((change << 1) ^ (change >> 63)) + 1) * present).astype("<i8", copy=False)
    planes = codes.view(np.uint8).reshape(*codes.shape, 8).transpose(0, 2, 1)
    widths = [(max(top, 1).bit_length() + 7) // 8 for top in codes.max(axis=1, initial=0).tolist()]
    parts = [_HEAD.pack(unit, n) + own[:n].tobytes() for unit, n, own in zip(units, widths, planes, strict=True)]
    for j in np.flatnonzero(too_large).tolist():
        parts[j] = _HEAD.pack(0, 0) + np.where(present[j], values[j], np.nan).astype("<f8").tobytes()
    return parts


def _values(planes: NDArray[np.uint8], unit: float) -> NDArray[np.float64]:
    codes = (1 << 8 * np.arange(len(planes), dtype=np.int64)) @ planes
    zigzag = np.maximum(codes - 1, 0)
    whole = np.where(codes > 0, np.cumsum((zigzag >> 1) ^ -(zigzag & 1)), np.nan)
    return whole * unit if unit >= 1 else whole / float(round(1 / unit))
