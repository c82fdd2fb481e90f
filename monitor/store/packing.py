"""A trace as few bytes, for the stored bands and for reports. web/static/sources.js reads the same form.

The bytes are deflated. They hold the number of rows, then seven columns: time, observed, expected, the band's reach
below and above that, score and flag. A column is a unit (float64), a width in bytes, and for each row the change from
the row before in whole units: zigzag coded, plus one, with 0 for a missing value, and laid out byte plane by byte
plane. A width of 0 means plain float64 values.
"""

import struct
import zlib
from math import floor, log10

import numpy as np
from numpy.typing import NDArray

from monitor.engine.views import Trace

_HEAD = struct.Struct("<dB")
_SCORE_UNIT = 0.01
_LARGEST = 2**48  # JavaScript's numbers must hold every change exactly


def pack(trace: Trace) -> bytes:
    """Readings with up to six decimals come back exactly; the band, to 4% of its usual width or better."""
    observed, expected = trace.observed.astype(np.float64), trace.expected.astype(np.float64)
    with np.errstate(all="ignore"):
        below, above = expected - trace.low, trace.high - expected
        widths = (below + above)[np.isfinite(below + above) & (below + above > 0)]
        unit = _power_of_ten(np.median(widths) / 25) if len(widths) else _unit(expected)
        columns = (
            _column(trace.time.astype(np.float64), int(np.gcd.reduce(trace.time)) or 1),
            _column(observed, _unit(observed)),
            *(_column(values, unit) for values in (expected, below, above)),
            _column(np.minimum(trace.score.astype(np.float64), 1000), _SCORE_UNIT),
            _column(np.zeros(len(observed)) if trace.flag is None else trace.flag.astype(np.float64), 1),
        )
    return zlib.compress(b"".join([struct.pack("<I", len(observed)), *columns]), 4)


def unpack(packed: bytes) -> Trace:
    data = zlib.decompress(packed)
    (rows,), at, columns = struct.unpack_from("<I", data), 4, []
    while at < len(data):
        unit, width = _HEAD.unpack_from(data, at)
        body = np.frombuffer(data, np.uint8, rows * (width or 8), at + _HEAD.size)
        columns.append(_values(body.reshape(width, rows), unit) if width else body.view("<f8"))
        at += _HEAD.size + len(body)
    time, observed, expected, below, above, score, flag = columns
    low, high = expected - below, expected + above
    return Trace(time.astype(np.int64), observed, expected, low, high, score, flag.astype(np.uint8))


def _unit(values: NDArray[np.float64]) -> float:
    """The last decimal that the values use, or else what gives the usual one six digits."""
    values = values[np.isfinite(values) & (values != 0)]
    if not len(values):
        return 1
    single = (values.astype(np.float32) == values).all()
    for decimals in range(7):
        if (np.abs(values.round(decimals) - values) <= np.abs(values) * (6e-8 if single else 1e-15)).all():
            return 10.0**-decimals
    low, middle, high = np.quantile(values, (0.1, 0.5, 0.9), method="nearest")
    return _power_of_ten(min(abs(middle) / 1e4, (high - low) / 1e3 or np.inf))


def _power_of_ten(size: float) -> float:
    return 10.0 ** floor(log10(min(max(size, 1e-300), 1e300)))


def _column(values: NDArray[np.float64], unit: float) -> bytes:
    present = np.isfinite(values)
    whole = np.rint(values[present] / unit)
    if (np.abs(whole) > _LARGEST).any():
        return _HEAD.pack(0, 0) + np.where(present, values, np.nan).astype("<f8").tobytes()
    change: NDArray[np.int64] = np.diff(whole.astype(np.int64), prepend=0)
    codes = np.zeros(len(values), "<i8")
    codes[present] = ((change << 1) ^ (change >> 63)) + 1
    width = max((int(codes.max(initial=0)).bit_length() + 7) // 8, 1)
    return _HEAD.pack(unit, width) + codes.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()


def _values(planes: NDArray[np.uint8], unit: float) -> NDArray[np.float64]:
    codes = (1 << 8 * np.arange(len(planes), dtype=np.int64)) @ planes
    zigzag = np.maximum(codes - 1, 0)
    whole = np.where(codes > 0, np.cumsum((zigzag >> 1) ^ -(zigzag & 1)), np.nan)
    return whole * unit if unit >= 1 else whole / float(round(1 / unit))
