import pytest

from monitor.store import omissions
from tests.support.networks import backtest, gauges


@pytest.fixture(autouse=True)
def no_earlier_omissions(monkeypatch):
    """Commands that tests run in this process must not fail for the damage that another test did."""
    monkeypatch.setattr(omissions, "_omitted", [])


def pytest_sessionstart(session):
    """Compile detection's kernels once, before any worker or daemon has to wait for them."""
    if not hasattr(session.config, "workerinput"):
        columns = gauges(500)
        columns["weir1/level"][400:] += 3
        backtest(columns)
