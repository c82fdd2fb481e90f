"""A series that shares an alert keeps a state of its own."""

import json

import numpy as np
import pytest

from connectors.core.times import iso
from monitor.analysis.health.assessment import assess
from monitor.engine.engine import Engine
from monitor.engine.settings import EngineSettings
from monitor.outputs.notify.publish.topic_payloads import series_payloads
from monitor.outputs.web.lookup import suspects
from tests.support.networks import at, backtest, feed, gauges, readings_of


def one_of_two_repaired(seed=0):
    """The columns, the gauge that the alert is named for, and the other, which is repaired at row 1400."""
    sound, columns = gauges(2000, 6, seed), gauges(2000, 6, seed)
    for name in ("weir0/level", "weir1/level"):
        columns[name][1200:] = 9
    lead, other = backtest(columns).alerts[0].members
    columns[other][1400:] = sound[other][1400:]
    return columns, lead, other


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_repaired_series_leaves_the_alert_which_goes_on_for_the_other(seed):
    columns, lead, other = one_of_two_repaired(seed)
    result = backtest(columns)
    (alert,) = result.alerts
    assert (alert.members, alert.remaining, alert.resolved) == ((lead, other), (lead,), None)
    assert at(1400) <= alert.left[other] < at(1550)
    assert alert.as_json()["left"] == {other: iso(alert.left[other])}
    assert other not in alert.summary
    assert suspects(result.snapshot.alerts) == {lead}
    published = {name: json.loads(text) for name, text in series_payloads(result.snapshot, "UTC")}
    assert [name for name, payload in published.items() if payload["alert"]] == [lead]


def test_health_counts_its_time_in_alert_only_until_it_left():
    columns, lead, other = one_of_two_repaired()
    shares = {row.series: row.in_alert for row in assess(readings_of(columns), EngineSettings()).rows}
    assert shares[lead] == pytest.approx(800 / 2000, abs=0.01)
    assert 190 / 2000 < shares[other] < 350 / 2000


@pytest.mark.parametrize("with_models", [True, False])
def test_a_restart_does_not_put_it_back(with_models):
    columns, lead, _ = one_of_two_repaired()
    readings, engine = readings_of(columns), Engine(EngineSettings())
    feed(engine, readings, 0, 1700, every=100)
    (before,) = engine.open_alerts
    engine = Engine(EngineSettings(), engine.save() if with_models else None, [before])
    feed(engine, readings, 1700 if with_models else 0, 1710, every=1710)
    (after,) = engine.open_alerts
    assert (after.key, after.remaining) == (before.key, (lead,))
    assert after.left == before.left
    assert np.count_nonzero([group.alerts.in_alert for group in engine.groups]) == 1
