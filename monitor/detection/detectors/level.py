"""How far a series lies from each of its estimates, and for how long: offsets, drifts, gains and replayed values."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import kernel
from monitor.models.neighbours.references import BASELINE, MIDDLE, OLD, RECENT, USUAL

_VIEWS = ("recent", "middle", "old", "baseline", "usual")
_SLOW, _SLOWER = -1, -4  # spans that are multiples of `Context.slow`

# What is averaged, and over which spans. The first five are the errors, in deviations.
_SIGNALS = {
    "recent": (1, 3, 12, 48, _SLOW),
    "middle": (3, 12, 48, _SLOW),
    "old": (3, 12, 48, _SLOW, _SLOWER),
    "baseline": (3, 12, 48, _SLOW, _SLOWER),
    "usual": (3, 12, 48, _SLOW),
    "recent_size": (12, 48),
    "old_size": (12, _SLOW),
    "middle_relative": (3, 24),  # as a share of the height above the floor, for errors that grow with the level
    "old_relative": (_SLOW,),
    "baseline_relative": (_SLOW,),
    "witnesses_unusual": (3, 48, _SLOW),
    "above_range": (4,),
    "below_range": (4, 48),
    "middle_capped": (16, _SLOW),  # so that a steady error counts for more than a short, large one
    "old_capped": (_SLOW,),
    "middle_plain": (3, 48),  # in the series' own spread, whatever its witnesses are worth
    "old_plain": (_SLOW,),
    "plain_size": (12, 48),
    "relative_size": (24,),
}
_SIGNAL = np.array([k for k, spans in enumerate(_SIGNALS.values()) for _ in spans])
_SPAN = np.array([span for spans in _SIGNALS.values() for span in spans], np.float64)
_COUNT, _AVERAGES = len(_SIGNALS), len(_SPAN)

# These errors are also given less what one witness' own error explains of them.
_EXPLAINED_VIEW = np.array([RECENT, MIDDLE, OLD, OLD, BASELINE])
_EXPLAINED_SPAN = np.array([3.0, 12, 48, _SLOW, _SLOW])
_EXPLAINED = len(_EXPLAINED_VIEW)


def _named(signal: str, span: float) -> str:
    return f"{signal}_{'slow' if span == _SLOW else 'slower' if span == _SLOWER else int(span)}"


_AVERAGED = [_named(signal, span) for signal, spans in _SIGNALS.items() for span in spans]

# The error that all references agree on. It is small after a repair, and after a change that has long been learned.
_LEAST_SPANS = (12, 48, _SLOW)
_LEAST = np.array([[_AVERAGED.index(_named(view, span)) for view in _VIEWS[:USUAL]] for span in _LEAST_SPANS])


@kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    value, estimate, deviation, gains = errors.value, errors.estimate, errors.deviation, context.gains
    n, q = value.shape
    signal, rate = np.empty(_COUNT), np.empty((q, _AVERAGES + _EXPLAINED))
    for c in range(q):
        for k in range(rate.shape[1]):
            span = _SPAN[k] if k < _AVERAGES else _EXPLAINED_SPAN[k - _AVERAGES]
            rate[c, k] = 1 / span if span > 0 else -1 / (span * context.slow[c])
    for t in range(n):
        for c in range(q):
            x, spread, low = value[t, c], context.spread[c], context.low[c]
            if np.isnan(x + estimate[t, c, RECENT]):
                continue
            for view in range(USUAL + 1):
                signal[view] = min(max((x - estimate[t, c, view]) / deviation[t, c, view], -200.0), 200.0)
            signal[5], signal[6] = abs(signal[RECENT]), abs(signal[OLD])
            for view in (MIDDLE, OLD, BASELINE):
                height = abs(x - low) + abs(estimate[t, c, view] - low) + 0.2 * spread
                signal[6 + view] = 10 * (x - estimate[t, c, view]) / height
            signal[10] = (estimate[t, c, MIDDLE] - estimate[t, c, USUAL]) / spread
            signal[11], signal[12] = max(x - context.high[c], 0.0) / spread, max(low - x, 0.0) / spread
            for view in (MIDDLE, OLD):
                signal[12 + view] = min(max(signal[view], -3.0), 3.0)
                signal[14 + view] = 4 * signal[view] * deviation[t, c, view] / spread
            signal[17], signal[18] = abs(signal[15]), abs(signal[7])
            for k in range(_AVERAGES):
                state[c, k] += rate[c, k] * (signal[_SIGNAL[k]] - state[c, k])
                out[t, c, k] = abs(state[c, k]) + 0.1
            for k in range(len(_LEAST)):
                lowest, highest = np.inf, -np.inf
                for view in range(USUAL):
                    lowest, highest = min(lowest, state[c, _LEAST[k, view]]), max(highest, state[c, _LEAST[k, view]])
                out[t, c, _AVERAGES + _EXPLAINED + k] = max(lowest, -highest, 0.0) + 0.1
            for k in range(_AVERAGES, _AVERAGES + _EXPLAINED):
                view = _EXPLAINED_VIEW[k - _AVERAGES]
                state[c, k] += rate[c, k] * (signal[view] * deviation[t, c, view] - state[c, k])
        for c in range(q):
            if np.isnan(value[t, c] + estimate[t, c, RECENT]):
                continue
            for k in range(_AVERAGES, _AVERAGES + _EXPLAINED):
                view, own, explained = _EXPLAINED_VIEW[k - _AVERAGES], state[c, k], 0.0
                side = -1.0 if own > 0 else 1.0
                for slot in range(gains.shape[2]):
                    explained = max(explained, side * gains[c, view, slot] * state[context.witnesses[c, slot], k])
                out[t, c, k] = max(abs(own) - explained, 0.0) / deviation[t, c, view] + 0.1


DETECTOR = Detector(
    "level",
    (
        *_AVERAGED,
        *(_named(f"{_VIEWS[v]}_unexplained", span) for v, span in zip(_EXPLAINED_VIEW, _EXPLAINED_SPAN, strict=True)),
        *(_named("least", span) for span in _LEAST_SPANS),
    ),
    _AVERAGES + _EXPLAINED,
    _measure,
)
