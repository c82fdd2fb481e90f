"""How far a series lies from each of its estimates, and for how long: offsets, drifts, gains and replayed values."""

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors.protocol import Detector
from monitor.detection.errors import Context, Errors
from monitor.jit import vector_kernel
from monitor.models.neighbours.references import BASELINE, MIDDLE, OLD, RECENT, USUAL

_VIEWS = ("recent", "middle", "old", "baseline", "usual")
_SLOW, _SLOWER = -1, -4  # spans that are multiples of `Context.slow`

# What is averaged, and over which spans. The first five are the errors, in deviations.
_SIGNALS = {
    "recent": (3, 12, 48, _SLOW),
    "middle": (3, 12, 48, _SLOW),
    "old": (3, 12, 48, _SLOW, _SLOWER),
    "baseline": (3, 12, 48, _SLOW),
    "usual": (3, 48, _SLOW),
    "recent_size": (12, 48),
    "old_size": (12, _SLOW),
    "relative": (3,),  # as a share of the height above the floor, for errors that grow with the level
    "relative_size": (24,),
    "plain": (48,),  # in the series' own spread, whatever its witnesses are worth
    "plain_size": (12, 48),
    "capped": (16, _SLOW),  # so that a steady error counts for more than a short, large one
    "witnesses_unusual": (3, 48, _SLOW),
    "above_range": (4,),
    "below_range": (4, 48),
    "own": (3, 48, _SLOW),  # the part by which the series has left its usual course, and not its witnesses theirs
    "new_size": (_SLOWER,),  # of an error less its slow average: what is new, where the estimate has long been off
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
_LEAST_SPANS = (12, _SLOW)
_LEAST = np.array([[_AVERAGED.index(_named(view, span)) for view in _VIEWS[:USUAL]] for span in _LEAST_SPANS])
# These errors are also summed since they last changed sign.
_ONE_SIDED = np.array([_AVERAGED.index(name) for name in ("middle_3", "old_12")])
_QUICK, _BEHIND, _NEW_SIZE = map(_AVERAGED.index, ("middle_12", "middle_slow", "new_size_slower"))
_SUMS = _AVERAGES + _EXPLAINED
_WIDTH = _SUMS + len(_ONE_SIDED)


@vector_kernel
def _measure(errors: Errors, context: Context, state: NDArray[np.float64], out: NDArray[np.float32]) -> None:
    value, estimate, deviation, gains = errors.value, errors.estimate, errors.deviation, context.gains
    n, q = value.shape
    signal, rate = np.empty(_COUNT), np.empty((q, _SUMS))
    for c in range(q):
        for k in range(_SUMS):
            span = _SPAN[k] if k < _AVERAGES else _EXPLAINED_SPAN[k - _AVERAGES]
            rate[c, k] = 1 / span if span > 0 else -1 / (span * context.slow[c])
    for t in range(n):
        for c in range(q):
            x, spread, low = value[t, c], context.spread[c], context.low[c]
            if np.isnan(x + estimate[t, c, RECENT]):
                continue
            for view in range(USUAL + 1):
                signal[view] = min(max((x - estimate[t, c, view]) / deviation[t, c, view], -200.0), 200.0)
            middle = estimate[t, c, MIDDLE]
            relative = 10 * (x - middle) / (abs(x - low) + abs(middle - low) + 0.2 * spread)
            plain = 4 * signal[MIDDLE] * deviation[t, c, MIDDLE] / spread
            unusual = (x - estimate[t, c, USUAL]) / deviation[t, c, MIDDLE]
            others = (
                abs(signal[RECENT]), abs(signal[OLD]), relative, abs(relative), plain, abs(plain),
                min(max(signal[MIDDLE], -3.0), 3.0), (middle - estimate[t, c, USUAL]) / spread,
                max(x - context.high[c], 0.0) / spread, max(low - x, 0.0) / spread,
                min(max(unusual, min(signal[MIDDLE], 0.0)), max(signal[MIDDLE], 0.0)),
                abs(state[c, _QUICK] - state[c, _BEHIND]),
            )  # fmt: skip
            for k, number in enumerate(others):
                signal[USUAL + 1 + k] = number
            for k in range(_AVERAGES):
                state[c, k] += rate[c, k] * (signal[_SIGNAL[k]] - state[c, k])
            for k in range(_AVERAGES, _SUMS):
                view = _EXPLAINED_VIEW[k - _AVERAGES]
                state[c, k] += rate[c, k] * (signal[view] * deviation[t, c, view] - state[c, k])
            for k in range(_SUMS, _WIDTH):
                error = min(max(state[c, _ONE_SIDED[k - _SUMS]], -3.0), 3.0)
                state[c, k] = error + state[c, k] * (error * state[c, k] > 0)
        for c in range(q):
            at = errors.sample[t, c]
            if at < 0:
                continue
            for k in range(_AVERAGES):
                out[at, k] = abs(state[c, k]) + 0.1
            for k in range(_AVERAGES, _SUMS):
                view, own, explained = _EXPLAINED_VIEW[k - _AVERAGES], state[c, k], 0.0
                side = -1.0 if own > 0 else 1.0
                for slot in range(gains.shape[2]):
                    explained = max(explained, side * gains[c, view, slot] * state[context.witnesses[c, slot], k])
                out[at, k] = max(abs(own) - explained, 0.0) / deviation[t, c, view] + 0.1
            for k in range(_SUMS, _WIDTH):
                out[at, k] = abs(state[c, k]) + 4
            out[at, _WIDTH] = abs(state[c, _QUICK] - state[c, _BEHIND]) + 0.1
            out[at, _WIDTH + 1] = out[at, _WIDTH] / out[at, _NEW_SIZE]
            for k in range(len(_LEAST)):
                lowest, highest = np.inf, -np.inf
                for view in range(USUAL):
                    lowest, highest = min(lowest, state[c, _LEAST[k, view]]), max(highest, state[c, _LEAST[k, view]])
                out[at, _WIDTH + 2 + k] = max(lowest, -highest, 0.0) + 0.1


DETECTOR = Detector(
    "level",
    (
        *_AVERAGED,
        *(_named(f"{_VIEWS[v]}_unexplained", span) for v, span in zip(_EXPLAINED_VIEW, _EXPLAINED_SPAN, strict=True)),
        *(f"one_sided_{_AVERAGED[k]}" for k in _ONE_SIDED),
        "new_error",
        "new_error_against_its_size",
        *(_named("least", span) for span in _LEAST_SPANS),
    ),
    _WIDTH,
    _measure,
)
