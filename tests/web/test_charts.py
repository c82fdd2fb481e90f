import re
from dataclasses import replace
from hashlib import sha256
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.core.times import DAY, HOUR, MINUTE, WEEK
from monitor.outputs import display
from monitor.outputs.web.axes import value_axis
from monitor.outputs.web.pages import uplot
from monitor.outputs.web.plots.graph_drawing import MAX_SERIES, draw_graph, short_names
from monitor.outputs.web.plots.spark import spark
from monitor.outputs.web.plots.timeline import MAX_LANES, lanes, periods
from monitor.store.plots.thinning import plottable
from monitor.store.plots.traces import readings_trace
from tests.support.views import alert_on, snapshot_of, station_names, trace_of

quick = settings(derandomize=True, deadline=None, max_examples=200)
finite = st.floats(allow_nan=False, allow_infinity=False)


def test_a_line_breaks_at_gaps_and_keeps_a_lone_reading():
    rows = plottable(readings_trace(np.arange(6), np.array([5, 7, np.nan, 9, np.nan, np.nan])), 0)
    np.testing.assert_equal([rows.time, rows.observed], [[0, 1, 2, 3], [5, 7, np.nan, 9]])


def test_a_slow_series_is_a_line_that_breaks_only_where_it_missed_readings():
    values = np.full(200, np.nan)
    values[:100:5] = values[130::5] = 7
    rows = plottable(readings_trace(np.arange(200), values), 0)
    assert rows.time[np.isnan(rows.observed)].tolist() == [100]


@pytest.mark.parametrize("steps", [4001, 525_600])
def test_a_long_series_is_thinned_to_real_steps_and_keeps_what_matters(steps):
    trace, (high, low, flagged, alarming, gap) = trace_of(0, steps), np.arange(1, 6) * steps // 7
    trace = replace(trace, flag=(np.arange(steps) == flagged).astype(np.uint8))
    trace.observed[[high, low]], trace.score[alarming], trace.observed[gap : gap + steps // 100] = (99, -9), 2, np.nan
    rows = plottable(trace, steps * MINUTE // 500)
    kept = np.searchsorted(trace.time, rows.time)
    assert len(kept) < 1020 and {high, low, flagged, alarming} < set(kept) and np.isnan(rows.observed).any()
    np.testing.assert_equal(rows.observed, trace.observed[kept])


def test_the_script_is_uplots_own_release():
    digest = sha256(uplot("uplot.iife.min.js").encode()).hexdigest()
    assert digest == "2d27e8ad3d228164525ce213f9dc716f39b4e3aee0cc773fb3491c96cf4921a2"  # 1.6.31


@quick
@given(finite, finite)
def test_any_values_get_an_axis_with_distinct_labels(a, b):
    axis = value_axis(min(a, b), max(a, b))
    labels = [label for _, label in axis.ticks]
    assert 1 <= len(labels) == len(set(labels)) <= 8
    assert re.fullmatch(r"([ML]\d+ \d+V\d+){48}", spark(readings_trace(np.arange(2), np.array([a, b])), 2))


@quick
@given(
    st.integers(-(10**12), 4 * 10**12), st.integers(4, 12).flatmap(lambda power: st.integers(10**power, 9 * 10**power))
)
def test_any_period_gets_a_few_ticks_inside_it(start, length):
    _, edges, axis = periods(start, start + length + MINUTE, "Europe/Berlin")
    assert edges[0] <= start < start + length < edges[-1] and edges == sorted(edges)
    assert 1 <= len(axis.marks) <= 8
    assert all(start <= when <= start + length + MINUTE for when, _ in axis.marks)


def test_formats():
    assert [display.number(value) for value in (1234567.8, 20.0, 0.012345, -0.0, 3e-9, float("nan"))] == [
        "1,234,568", "20", "0.01235", "0", "3e-09", "–",
    ]  # fmt: skip
    assert (display.reading(1013.25, "hPa"), display.reading(1.0, "", ("idle", "heating"))) == (
        "1,013.2 hPa",
        "heating",
    )
    assert [display.span(length) for length in (250, 61_500, 30 * MINUTE + 4000, DAY + HOUR, -5)] == [
        "250ms", "1m 1s", "30m", "1d 1h", "0s",
    ]  # fmt: skip
    assert [display.moment(when) for when in (0, 10_000)] == ["1970-01-01 00:00", "1970-01-01 00:00:10"]


def test_weeks_begin_on_monday_by_the_zones_clock():
    name, edges, _ = periods(1_773_144_000_000, 1_773_144_000_000 + 5 * WEEK, "Europe/Berlin")
    starts = [display.moment(when, "Europe/Berlin") for when in edges]
    assert (name, starts[0], starts[4]) == ("week", "2026-03-09 00:00", "2026-04-06 00:00")


def test_the_timeline_gathers_the_quieter_series_in_one_lane():
    found = lanes(dict(enumerate(map(alert_on, station_names(100)))))
    assert (len(found), found[-1][0], sum(len(lane) for _, lane in found)) == (MAX_LANES + 1, "", 100)


@quick
@given(st.sets(st.lists(st.sampled_from(["north/", "station-", "1", "2/", "_temperature"]), max_size=12).map("".join)))
def test_shortened_names_stay_apart(names):
    assert len(set(short_names(names).values())) == len(names)


@pytest.mark.parametrize("count", [2, 3, 5, 40, 5000])
def test_the_graph_shows_the_broken_link_and_no_label_on_another(count):
    snapshot = snapshot_of(station_names(count)[::-1])
    drawing = draw_graph(snapshot, [snapshot.alerts[0].series])
    assert min(count, MAX_SERIES - 1) <= len(drawing.nodes) <= MAX_SERIES
    [broken] = [edge for edge in drawing.edges if edge.tone == "broken"]
    assert "alerting" in {drawing.nodes[end].tone for end in broken.ends}
    assert all(abs(a.y - b.y) >= 20 or a.x * b.x < 0 for a, b in combinations(drawing.nodes, 2))
