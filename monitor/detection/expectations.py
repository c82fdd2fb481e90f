"""What a group is expected to read from one refit to the next, and how far off it must be to alert."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, WEEK
from monitor.detection import score
from monitor.detection.detectors import STATISTICS
from monitor.detection.errors import Context
from monitor.detection.inputs import refit_inputs
from monitor.detection.model import GroupModel
from monitor.detection.norms import Norms
from monitor.detection.rules import Rules
from monitor.detection.state import Running
from monitor.grid.axis import Axis, local_clock
from monitor.models.neighbours.estimate import Estimates, Estimator
from monitor.models.neighbours.references import AGES, BASELINE, RECENT, References
from monitor.tuning import (
    BLOCKS_A_LIFE,
    CARRIED_VARIANCE,
    FIRST_BLOCKS,
    FIRST_PAST,
    FIRST_PAST_ROWS,
    LEAST_DEVIATION,
    LEAST_RESOLUTIONS,
    NEED,
    PAST_SHARE,
    SHORTEST_DAY,
    USUAL_PAST,
)

_BAND = 4.0  # the band reaches this many of a series' usual errors to each side
_ERROR_SIZE = STATISTICS.index("recent_size_48")


@dataclass(frozen=True, slots=True)
class ScorerSettings:
    axis: Axis
    timezone: str
    budget: float
    river: tuple[str, ...]
    retention: int
    """In rows."""

    @property
    def day(self) -> float:
        """In rows."""
        return float(max(DAY // self.axis.step, SHORTEST_DAY))

    def clock(self, start: int, stop: int) -> NDArray[np.int64]:
        return local_clock(self.axis.times(start, stop), self.timezone)


class Expectations:
    """Its arrays are by channel."""

    def __init__(
        self, model: GroupModel, references: References, norms: Norms, settings: ScorerSettings, rules: Rules
    ) -> None:
        self.model, self.norms, self.owner, habits = model, norms, model.encoding.series, model.habits
        judged = np.array([not reason for reason in model.aside])[self.owner]
        grain = np.where(habits.changes > 0, habits.resolution, 1.0)
        spread = np.fmax(references.spread, grain)
        step = np.fmax(habits.step, 1e-4 * spread)
        least = np.maximum(LEAST_RESOLUTIONS * grain, LEAST_DEVIATION * spread)
        self.estimator = Estimator(references, least, np.floor(CARRIED_VARIANCE * (spread / step) ** 2))
        self.measured = judged & (references.life >= FIRST_BLOCKS) & np.isfinite(self.estimator.deviation.sum(axis=1))
        self.watched = self.measured & (norms.rows >= (NEED - FIRST_BLOCKS) / 2) & (references.life >= NEED)
        self.context = Context(
            spread=np.where(np.isnan(references.spread), np.inf, spread), step=step, repeats=habits.repeats,
            low=habits.low, high=habits.high, witnesses=references.witnesses, gains=self.estimator.gains,
            slow=np.clip(references.life / BLOCKS_A_LIFE, SHORTEST_DAY, 2 * settings.day),
            glitches_alert=rules.glitches_alert[self.owner],
            chance=settings.budget / 100 * settings.axis.step / WEEK,
        )  # fmt: skip
        life = references.life + 1
        facts = (
            self.estimator.deviation.T / spread, step / spread, np.minimum(grain / step, 10) + 0.1, habits.repeats,
            np.minimum(life / settings.day, 60) / 8, np.minimum(life, 8000) / 1000,
            (references.witnesses >= 0).sum(axis=1) + 1,
        )  # fmt: skip
        self.refit_inputs = refit_inputs(norms, np.log(np.vstack(facts)).T)
        # A series whose past has seldom looked faulty needs less evidence than one that often has.
        past = FIRST_PAST + (np.log(norms.mean[:, -1]) - FIRST_PAST) * norms.rows / (norms.rows + FIRST_PAST_ROWS)
        self.allowance = np.where(self.watched, PAST_SHARE * (USUAL_PAST - past), np.nan)
        self.threshold = score.weights().threshold_at(settings.budget, settings.axis.step)
        low, high = model.encoding.levels(references.mean + np.array([[-0.5], [0.5]]) * spread)
        self._unit = np.where(model.encoding.transform == 0, (high - low) / spread, np.nan)
        """What 1 is in the series' unit, at its usual level."""
        self._reach = _BAND * np.fmax(np.exp(norms.mean[:, _ERROR_SIZE]), 0.8)

    def dependents(self, series: int) -> list[int]:
        """The other series that have it as a witness or a parent."""
        witnessed = (self.context.witnesses[:, :, None] == self.model.channels([series])).any(axis=(1, 2))
        return sorted({*self.owner[witnessed].tolist(), *self.model.network.targets(series)} - {series})

    def band(self, estimates: Estimates, values: NDArray[np.float64], views: Mapping[int, int]) -> NDArray[np.float64]:
        mean, reach = self.shown(estimates.mean, views), self.shown(estimates.deviation, views) * self._reach
        encoding = self.model.encoding
        expected = encoding.decode(np.where(self.measured, mean, np.nan), values)
        levels = encoding.levels(np.array([mean, mean - reach, mean + reach]))
        apart = (levels - levels[0])[:, :, encoding.first]
        apart[1:, :, encoding.transform[encoding.first] > 0] = np.nan
        return expected + apart

    def shown(self, by_view: NDArray[np.float64], views: Mapping[int, int]) -> NDArray[np.float64]:
        """By row and channel: the recent view, or the one that a series' alert rests on."""
        shown = by_view[:, :, RECENT].copy()
        for j, view in views.items():
            shown[:, self.owner == j] = by_view[:, self.owner == j, view]
        return shown

    @cached_property
    def all_witnesses(self) -> list[list[int]]:
        """Each series' witnesses, the weightiest first."""
        return [self.witnesses(j) for j in range(len(self.model.series))]

    def witnesses(self, j: int, present: int = -1) -> list[int]:
        """Series `j`'s, the weightiest first. `present` has a bit for each that counts."""
        c = self.model.encoding.first[j]
        others = self.context.witnesses[c]
        weight = np.abs(self.context.gains[c, :AGES]).sum(axis=0) * np.minimum(self.context.spread[others], 1e9)
        slots = [k for k in np.argsort(-weight, kind="stable").tolist() if others[k] >= 0 and present >> k & 1]
        return list(dict.fromkeys(self.owner[others[slots]].tolist()))

    def spread(self, j: int) -> float:
        """Series `j`'s standard deviation, in its unit."""
        c = self.model.encoding.first[j]
        return np.inf if np.isnan(self._unit[c]) else float(self.context.spread[c] * self._unit[c])

    def shift(self, estimate: NDArray[np.float64], j: int, view: int) -> float:
        """By how much series `j`'s expected value is higher by that reference than by the recent one, in its unit."""
        encoding, c = self.model.encoding, self.model.encoding.first[j]
        levels = encoding.levels(estimate.T)[:, c]
        return 0.0 if encoding.transform[c] else float(levels[view] - levels[RECENT])

    def offsets(self, running: Running) -> NDArray[np.float64]:
        """By series, how far it has of late read above its baseline, in its unit."""
        error = running.detectors["level"][:, STATISTICS.index("baseline_48")]
        offset = error * self.estimator.deviation[:, BASELINE] * self._unit
        return np.where(self.watched, offset, np.nan)[self.model.encoding.first]
