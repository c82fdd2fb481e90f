import pytest

from monitor.store import omissions


@pytest.fixture(autouse=True)
def no_earlier_omissions(monkeypatch):
    """Commands that tests run in this process must not fail for the damage that another test did."""
    monkeypatch.setattr(omissions, "_omitted", [])
