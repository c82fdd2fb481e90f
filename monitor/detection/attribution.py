"""Which series is at fault, in what way, and since when. All of it comes from the errors, and changes nothing."""

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.finding import Finding
from monitor.detection.detectors import STATISTICS
from monitor.detection.learner import Learner
from monitor.detection.scorer import Scores
from monitor.detection.state import RECENT_ROWS
from monitor.tuning import LINK_MARGIN, LONGEST_GLITCH, PLAIN_MARGIN, RELEASE, STEADY_SHIFT, STUCK_CHANCE

_AGES = ("recent", "middle", "old", "baseline")


def _starting(*names: str) -> list[int]:
    return [k for k, name in enumerate(STATISTICS) if name.rpartition("_")[0] in names]


_BY_AGE = [_starting(age) for age in _AGES]
_SIZE, _NOW, _UNEXPLAINED, _HELD, _OWN_JUMP = map(
    STATISTICS.index, ("recent_size_12", "recent_3", "recent_unexplained_3", "jump_held", "jump_own")
)
_RUN = [STATISTICS.index(name) for name in ("run", "resting_run", "error_in_run")]
_BY_SHAPE = {
    "level": [k for own in _BY_AGE for k in own],
    "noise": _starting("roughness"),
    "sluggish": _starting("smoothness"),
    "astray": _starting("recent_size", "changes_disagree", "swings_disagree", "swings_wider", "swings_narrower"),
    "link": _starting("link_evidence"),
}


def finding(learner: Learner, scores: Scores, j: int, row: int, rising: int) -> Finding:
    """What is wrong with series `j` at `row`, the last of `scores`. Its score has been raised for `rising` rows."""
    model, norms, channels = learner.model, learner.expectations.norms, learner.model.channels([j])
    strongest = {(name, c): own[-1, c] for name, own in scores.evidence.items() for c in channels if own[-1, c] >= 0}
    shape, c = max(strongest, key=lambda key: strongest[key], default=("", channels[0]))
    beyond = np.nan_to_num(scores.running.statistics[c] - norms.record[c], nan=-9)
    by_age = np.array([beyond[own].max() for own in _BY_AGE])
    view = int(np.argmax(np.minimum(by_age, PLAIN_MARGIN)))  # the youngest reference that plainly shows it
    run, rows, side = int(scores.errors.run[-1, c]), rising, 0
    unlikely = model.habits.repeats[c] ** run < STUCK_CHANCE and beyond[_RUN].max() > 0
    if run >= LONGEST_GLITCH and (shape == "glitches" or (unlikely and not shape)):
        shape, rows = "stuck", run + 1
    elif shape == "never_moved":
        rows = row + 1 - int(learner.state.coded_from[j])
    elif not shape:
        margins = {name: beyond[own].max() for name, own in _BY_SHAPE.items()}
        error = _latest_errors(learner, c, row)
        span, steadiness = _shift(error)
        # Any large error sets every statistic off. It is a shift of level if it keeps to one side.
        steady = steadiness > STEADY_SHIFT and (span > LONGEST_GLITCH or beyond[_HELD] > 0) and margins["level"] > 0
        margins["level"] += np.inf if steady else -PLAIN_MARGIN
        margins["link"] -= LINK_MARGIN if model.network.sources(j) - {j} else np.inf
        shape = max(margins, key=lambda name: margins[name])
        if shape != "level":
            span = _shift(np.abs(error) - np.nansum(np.abs(error)) / np.isfinite(error).sum())[0]
        rows = max(rising, span)
        high = scores.errors.value[-1, c] > scores.errors.estimate[-1, c, view]
        side = 0 if shape != "level" else 1 if high else -1
    flagged = learner.state.flag.read(row + 1 - rows - LONGEST_GLITCH, row + 1 - rows)[::-1, j] > 0
    return Finding(
        series=j,
        shape=shape,
        onset=row + 1 - rows - int(np.cumprod(flagged).sum()),
        view=view,
        side=side,
        witnesses=tuple(learner.expectations.witnesses(j, int(scores.present[-1, model.encoding.first[j]]))),
        links=tuple(sorted(model.network.sources(j) - {j})) if shape == "link" else (),
        copies=tuple(k for k in np.flatnonzero(model.original == j).tolist() if k != j),
    )


def suspicion(learner: Learner, scores: Scores) -> NDArray[np.float64]:
    """By series, its latest error in deviations, as a logarithm. It is NaN where the score is not raised.

    One liar raises the scores of all that have it as a witness, but its own error is the largest.
    """
    error = np.nan_to_num(scores.running.statistics[learner.model.encoding.first, _NOW], nan=np.inf)
    return np.where(scores.score[-1] >= RELEASE, error, np.nan)


def misled(learner: Learner, scores: Scores, j: int) -> list[int]:
    """The series whose raised errors may be the work of `j`. They are measured anew without it."""
    norms, first = learner.expectations.norms, learner.model.encoding.first
    latest = scores.running.statistics[first]
    beyond = latest > norms.record[first]
    raised = beyond[:, _SIZE] | (scores.score[-1] >= RELEASE)
    # A large error of which no witness explains the half is the series' own, and so is a jump of its own reading.
    own = (beyond[:, _NOW] & (latest[:, _UNEXPLAINED] > latest[:, _NOW] - np.log(2))) | beyond[:, _OWN_JUMP]
    return [k for k in learner.expectations.dependents(j) if raised[k] and not own[k]]


def _latest_errors(learner: Learner, c: int, row: int) -> NDArray[np.float64]:
    state = learner.state
    value, estimate = (ring.read(row + 1 - RECENT_ROWS, row + 1)[::-1, c] for ring in (state.value, state.estimate))
    return value - estimate


def _shift(backwards: NDArray[np.float64]) -> tuple[int, float]:
    """For how many of the latest errors a shift of their mean is likeliest, and that mean as a share of their size."""
    count, errors = np.maximum(np.cumsum(~np.isnan(backwards)), 1), np.nan_to_num(backwards)
    total = np.cumsum(errors)
    at = int(np.argmax(total**2 / count))
    return at + 1, abs(total[at]) / (np.abs(errors[: at + 1]).sum() + 1e-300)
