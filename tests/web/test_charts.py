import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.times import DAY, HOUR, MINUTE, MONDAY, WEEK
from monitor.web import formats, shapes
from monitor.web.axes import SIZE, Axis, time_axis, value_axis
from monitor.web.graph_chart import MAX_SERIES, draw_graph
from monitor.web.timeline import MAX_LANES, lanes, tally
from tests.support.views import alert_on, snapshot_of, station_names

quick = settings(derandomize=True, deadline=None, max_examples=200)
finite = st.floats(allow_nan=False, allow_infinity=False)


def strokes(path):
    """The points of each stroke of a path."""
    numbers = [re.findall(r"-?\d+", stroke) for stroke in path.split("M")[1:]]
    return [np.array(stroke, int).reshape(-1, 2).cumsum(0) for stroke in numbers]


def test_a_line_breaks_at_gaps_and_shows_a_lone_reading():
    plain = Axis(0, SIZE, ())
    path = shapes.line(np.arange(6), np.array([5, 7, np.nan, 9, np.nan, np.nan]), plain, plain, 100)
    assert [stroke.tolist() for stroke in strokes(path)] == [[[0, 5], [1, 7]], [[3, 9], [3, 9]]]


def test_a_slow_series_is_a_line_that_breaks_only_where_it_missed_readings():
    plain, values = Axis(0, SIZE, ()), np.full(200, np.nan)
    values[:100:5] = values[130::5] = 7
    path = shapes.line(np.arange(200), values, plain, plain, 100)
    assert [(stroke[0, 0], stroke[-1, 0]) for stroke in strokes(path)] == [(0, 95), (130, 195)]


@pytest.mark.parametrize("steps", [4001, 525_600])
def test_a_long_series_is_small_and_keeps_its_spikes(steps):
    values = np.random.default_rng(0).uniform(400, 600, steps)
    values[[int(0.19 * steps), int(0.761 * steps)]] = 990, 10
    path = shapes.line(np.arange(len(values)), values, Axis(0, len(values), ()), Axis(0, SIZE, ()), 500)
    [points] = strokes(path)
    assert len(path) < 8000
    assert points[points[:, 1].argmax()] == pytest.approx([190, 990], abs=2)
    assert points[points[:, 1].argmin()] == pytest.approx([761, 10], abs=2)


@quick
@given(finite, finite)
def test_any_values_get_an_axis_with_distinct_labels(a, b):
    axis = value_axis(min(a, b), max(a, b))
    labels = [label for _, label in axis.ticks]
    assert 1 <= len(labels) == len(set(labels)) <= 8
    assert shapes.line(np.arange(2), np.array([a, b]), Axis(0, 1, ()), axis, 10).startswith("M0 ")


@quick
@given(
    st.integers(-(10**12), 4 * 10**12), st.integers(4, 12).flatmap(lambda power: st.integers(10**power, 9 * 10**power))
)
def test_any_period_gets_a_few_ticks_inside_it(start, length):
    axis = time_axis(start, start + length)
    assert 1 <= len(axis.marks) <= 8
    assert all(start <= when <= start + length for when, _ in axis.marks)


def test_formats():
    assert [formats.number(value) for value in (1234567.8, 20.0, 0.012345, -0.0, 3e-9, float("nan"))] == [
        "1,234,568", "20", "0.01235", "0", "3e-09", "–",
    ]  # fmt: skip
    assert (formats.reading(1013.25, "hPa"), formats.reading(1.0, "", ("idle", "heating"))) == (
        "1,013.2 hPa",
        "heating",
    )
    assert [formats.span(length) for length in (250, 61_500, 30 * MINUTE + 4000, DAY + HOUR, -5)] == [
        "250ms", "1m 1s", "30m", "1d 1h", "0s",
    ]  # fmt: skip
    assert [formats.moment(when) for when in (0, 10_000)] == ["1970-01-01 00:00", "1970-01-01 00:00:10"]


def test_alerts_are_counted_by_week_from_monday_and_stacked_by_kind():
    alerts = [alert_on("a", MONDAY + WEEK - 1), alert_on("b", MONDAY, kind="stuck"), alert_on("a", MONDAY + WEEK)]
    counted = tally(alerts, time_axis(MONDAY, MONDAY + 10 * WEEK))
    assert [(bar.kind, bar.start - MONDAY, bar.below, bar.count) for bar in counted.bars] == [
        ("dependency", 0, 0, 1), ("dependency", WEEK, 0, 1), ("stuck", 0, 1, 1),
    ]  # fmt: skip
    assert (counted.period_name, tally(alerts, time_axis(0, WEEK)).period_name) == ("week", "day")


def test_the_timeline_gathers_the_quieter_series_in_one_lane():
    alerts = [alert_on(name, i * DAY, resolved=i * DAY + HOUR) for i, name in enumerate(station_names(100))]
    found = lanes(alerts, time_axis(0, 100 * DAY))
    assert (len(found), found[-1][0], sum(len(lane) for _, lane in found)) == (MAX_LANES + 1, "other series", 100)


@pytest.mark.parametrize("count", [2, 3, 5, 40, 5000])
def test_the_graph_shows_the_broken_link_and_no_label_on_another(count):
    snapshot = snapshot_of(station_names(count)[::-1])
    drawing = draw_graph(snapshot, [snapshot.alerts[0].series])
    assert min(count, MAX_SERIES - 1) <= len(drawing.nodes) <= MAX_SERIES
    [broken] = [edge for edge in drawing.edges if edge.tone == "broken"]
    assert "alerting" in {drawing.nodes[end].tone for end in broken.ends}
    assert all(abs(a.y - b.y) >= 20 or a.x * b.x < 0 for a, b in combinations(drawing.nodes, 2))
