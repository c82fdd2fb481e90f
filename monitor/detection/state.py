"""What a group's scorer must remember across a restart. The first axis of its arrays is the channel."""

from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import DTypeLike, NDArray

from monitor.detection import flags
from monitor.detection.detectors import STATISTICS
from monitor.detection.model import GroupModel
from monitor.detection.norms import Norms, Tally
from monitor.grid.ring import Ring
from monitor.models.granger.fitted import NetworkFit
from monitor.models.neighbours import estimate
from monitor.models.neighbours.columns import EACH
from monitor.models.neighbours.moments import Moments
from monitor.models.neighbours.references import References
from monitor.tuning import LONGEST_BLOCK, NEED

RECENT_ROWS = LONGEST_BLOCK + NEED
KEPT = len(STATISTICS) + 1
"""Norms are kept of every statistic, and of the chance of a fault that the score makes of them."""


def _padded(array: NDArray[np.float64], channels: int, value: float) -> NDArray[np.float64]:
    return np.concatenate([array, np.full((channels - len(array), array.shape[1]), value)])


@dataclass(slots=True)
class Running:
    """What moves on with every row."""

    flags: NDArray[np.float64]
    estimator: NDArray[np.float64]
    wait: NDArray[np.float64]
    """The readings before its next sample."""
    statistics: NDArray[np.float32]
    log_odds: NDArray[np.float64]
    misfit: NDArray[np.float64]
    """These three are of its latest sample."""
    lasting: NDArray[np.float64]
    """The quick and the slow mean of its log-odds."""
    highest: NDArray[np.float32]
    """Of each statistic, in its present alert."""
    detectors: dict[str, NDArray[np.float64]]

    @staticmethod
    def blank(channels: int = 0) -> "Running":
        wait, log_odds, misfit = np.zeros((3, channels))
        return Running(
            flags=np.zeros((channels, flags.STATE_WIDTH)), estimator=np.full((channels, estimate.STATE_WIDTH), np.nan),
            wait=wait, statistics=np.full((channels, KEPT), np.nan, np.float32), log_odds=log_odds, misfit=misfit,
            lasting=np.zeros((channels, 2)), highest=np.zeros((channels, KEPT), np.float32), detectors={},
        )  # fmt: skip

    def copy(self) -> "Running":
        detectors = {name: own.copy() for name, own in self.detectors.items()}
        return Running(detectors=detectors, **{name: getattr(self, name).copy() for name in _ARRAYS})

    def widened(self, channels: int, widths: dict[str, int]) -> "Running":
        """For that many channels, and the detectors that keep these many numbers."""
        own = {name: _padded(self.detectors.get(name, np.empty((0, n))), channels, 0) for name, n in widths.items()}
        more = Running.blank(channels - len(self.wait))
        arrays = {name: np.concatenate([getattr(self, name), getattr(more, name)]) for name in _ARRAYS}
        return Running(detectors=own, **arrays)


_ARRAYS = [one.name for one in fields(Running) if one.name != "detectors"]


def _ring(dtype: DTypeLike = np.float32) -> Ring:
    return Ring.blank(RECENT_ROWS, 0, -(2**62), dtype)


@dataclass(slots=True)
class ScorerState:
    model: GroupModel | None = None
    held: dict[int, NetworkFit] = field(default_factory=dict)
    """For series in alert, the forecasts from before it."""
    coded_from: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Per series, the row from which it has had its present channels."""
    improved: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Per channel, the row at which its estimate last became far closer, as with its first good witness."""
    moments: list[Moments] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    references: References = field(default_factory=lambda: References.blank(0))
    norms: Norms | None = None
    running: Running = field(default_factory=Running.blank)
    tally: Tally = field(default_factory=lambda: Tally.blank(0, 0, KEPT))
    """Of the block under way."""
    block_end: int = 0
    smoothed: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, EACH)))
    """The channels' columns at the end of the last block."""
    value: Ring = field(default_factory=_ring)
    estimate: Ring = field(default_factory=_ring)
    deviation: Ring = field(default_factory=_ring)
    flag: Ring = field(default_factory=lambda: _ring(np.float16))
    """The latest rows. `flag` has a column per series."""

    def widen(self, series: int, channels: int) -> None:
        self.coded_from = np.pad(self.coded_from, (0, series - len(self.coded_from)))
        if channels > len(self.smoothed):
            self.improved = np.pad(self.improved, (0, channels - len(self.improved)), constant_values=-(2**62))
            self.moments = [block.widened(channels) for block in self.moments]
            self.tallies, self.tally = [one.widened(channels) for one in self.tallies], self.tally.widened(channels)
            self.smoothed = _padded(self.smoothed, channels, np.nan)
            for ring in (self.value, self.estimate, self.deviation):
                ring.widen(channels)
            self.flag.widen(series)
