"""The faults that last to the end of a record, as stretches beside those that the search has found."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.ongoing.hourly import Hourly
from monitor.analysis.clean.ongoing.offsets import offsets
from monitor.analysis.clean.ongoing.response import distortions
from monitor.analysis.clean.search.faults import apart, excused
from monitor.analysis.clean.search.stretches import SHORTEST, TESTS, Stretch

# Changing weeks of readings takes more than advising a visit does.
_LEAST_ODDS = 8.0
_LEAST_SIZE = 0.5  # spreads


def with_ongoing(
    faults: dict[int, list[Stretch]], hourly: Hourly, values: NDArray[np.float64]
) -> dict[int, list[Stretch]]:
    """`values` has a row per series, with gaps where readings are missing or have failed."""
    panel, rows, joined = hourly.panel, len(hourly.panel.clock), dict(faults)
    end = panel.axis.time(panel.first + rows)
    onsets = {j: (panel.row(one.start), "swings") for j, one in distortions(hourly, end).items()}
    for j, one in offsets(hourly, end).items():
        if one.explained:
            joined[j] = [own for own in faults[j] if hourly.is_over(own.stop, rows)]
        elif one.log_odds > _LEAST_ODDS and abs(one.size) > _LEAST_SIZE:
            onset, size = hourly.earlier(end, one.days), one.size * hourly.units[hourly.channel[j]]
            if one.growing:
                onsets[j] = panel.row(onset), "ramp"
            elif _steps_at(values[j], row := panel.row(hourly.step_near(j, onset)), size):
                onsets[j] = row, "steps"
    for j, (row, test) in onsets.items():
        start = max([row, *(one.stop for one in faults[j] if hourly.is_over(one.stop, rows))])
        stretch = Stretch(start, rows, TESTS.index(test), 1.0)
        # After a sudden change in the first half, the earlier readings may as well be the wrong ones.
        if SHORTEST <= rows - start <= rows / (1 if test == "ramp" else 2) and not excused(panel, j, stretch):
            joined[j] = apart([*joined[j], stretch])
    return joined


def _steps_at(values: NDArray[np.float64], row: int, size: float) -> bool:
    """Whether the readings themselves make about that step. Not across a gap, which may hide a calibration."""
    step = values[row : row + SHORTEST].mean() - values[max(row - SHORTEST, 0) : row].mean()
    return bool(abs(step / size - 1) < 0.5)
