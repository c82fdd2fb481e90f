from connectors.core.times import MINUTE
from monitor.daemon.reporter import scoring_problems
from monitor.engine.views import Snapshot


def test_late_scoring_and_unwatched_series_are_problems():
    assert not list(scoring_problems(Snapshot(lag=5 * MINUTE, lag_bound=5 * MINUTE)))
    assert list(scoring_problems(Snapshot(lag=6 * MINUTE, lag_bound=5 * MINUTE, unwatched=("b", "a")))) == [
        "scoring is more than 5m behind the readings",
        "some series are not being watched, such as a, which has no model",
    ]
