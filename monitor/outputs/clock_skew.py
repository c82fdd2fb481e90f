"""When a series' times are far enough from their arrival to be worth reporting."""

from connectors.core.times import MINUTE
from monitor.engine.views import SeriesView


def is_skewed(series: SeriesView) -> bool:
    """Every reading takes a while to come, and may be stamped at the start of its step."""
    return abs(series.skew) > MINUTE + 2 * series.step
