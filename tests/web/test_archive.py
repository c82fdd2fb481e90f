"""The stored bands, and any series over any stored period."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE, iso
from monitor.store.plots.bands import BANDS, BLOCK_STEPS, Bands
from monitor.store.plots.packing import pack, unpack
from monitor.store.plots.traces import join_traces, readings_trace
from monitor.store.writer import Store
from tests.support.views import END, scored_of, station_names, trace_of


def everything(bands, name="a"):
    return join_traces(list(bands.read(name, 0, END)))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.none() | st.integers(-(10**11), 10**11) | st.just(10**38), max_size=30), st.integers(0, 6))
def test_packed_readings_come_back_exactly(whole, decimals):
    values = np.array([np.nan if one is None else one / 10**decimals for one in whole])
    [back] = unpack(pack(readings_trace(END + 7 * np.arange(len(values)), values)))
    np.testing.assert_equal([back.time, back.observed], [END + 7 * np.arange(len(values)), values])


def test_bands_are_small_and_outlast_a_restart_whatever_the_batches(tmp_path):
    traces = {name: trace_of(i, 20_000) for i, name in enumerate("abcde")}
    bands = Bands(tmp_path)
    for rows in (*(slice(row, row + 1) for row in range(20)), slice(20, 700), slice(650, 701), slice(701, None)):
        bands.record(scored_of(traces, rows))
        bands.close()
    back = everything(Bands(tmp_path), "c")
    assert back.time.tolist() == traces["c"].time.tolist()
    for column, error in (("observed", 0.001), ("expected", 0.01), ("low", 0.02), ("high", 0.02), ("score", 0.01)):
        np.testing.assert_allclose(getattr(back, column), getattr(traces["c"], column), atol=error)
    assert (tmp_path / BANDS).stat().st_size < 6 * 5 * 20_000


def test_a_long_replay_is_written_as_it_goes(tmp_path):
    traces, bands = {name: trace_of(i, 20_000) for i, name in enumerate("abcde")}, Bands(tmp_path)
    for start in range(0, 20_000, 250):
        bands.record(scored_of(traces, slice(start, start + 250)))
    assert len(everything(bands).time) >= 10_000


def test_a_step_keeps_the_band_that_it_was_judged_by(tmp_path):
    bands, first = Bands(tmp_path), trace_of(0)
    for trace in (first, trace_of(1)):
        bands.record(scored_of({"a": trace}))
        bands.flush()
    np.testing.assert_allclose(everything(bands).expected, first.expected, atol=0.01)


def test_bands_go_with_their_readings_and_keep_to_their_size(tmp_path):
    bands, trace = Bands(tmp_path), trace_of(0, 100_000)
    bands.record(scored_of({"a": trace}))
    bands.flush()
    bands.trim(int(trace.time[5000]), 10**9)
    assert trace.time[5000 - BLOCK_STEPS] < everything(bands).time[0] <= trace.time[5000]
    bands.trim(0, 200_000)
    assert 100_000 < (tmp_path / BANDS).stat().st_size < 220_000 and everything(bands).time[-1] == END


def test_a_damaged_file_of_bands_is_begun_anew(tmp_path, caplog):
    (tmp_path / BANDS).write_bytes(b"not a database" * 100)
    bands = Bands(tmp_path)
    assert len(everything(bands).time) == 0 and "will lack some expected bands" in caplog.text
    bands.record(scored_of({"a": trace_of(0)}))
    bands.flush()
    assert len(everything(bands).time) == 1440


@pytest.mark.parametrize("points", [100_000, 500])
def test_what_was_not_scored_comes_from_the_stored_readings(serve, tmp_path, points):
    name, trace = station_names(1)[0], trace_of(0, 9000)
    with Store(tmp_path) as store:
        store.append(
            Readings.from_rows([Series(name), Series("retired")], trace.time, np.c_[trace.observed, trace.low])
        )
    site = serve(folder=tmp_path)
    for rows in (slice(2000, 4000), slice(5000, 8000)):
        site.view.bands.record(scored_of({name: trace}, rows))
    site.view.bands.flush()
    got = site.json(f"/api/v1/trace?name={name}&to={iso(trace.time[7000])}&points={points}")
    row = {iso(when): row for row, when in enumerate(trace.time)}
    rows = np.array([row[when] for when in got["time"]])
    assert len(rows) == 7001 if points > 9000 else points / 2 < len(rows) < 1.1 * points
    np.testing.assert_allclose(np.array(got["observed"], float), trace.observed[rows], atol=0.001)
    assert [one is None for one in got["expected"]] == ((rows < 2000) | (rows // 1000 == 4)).tolist()

    retired = site.json(f"/api/v1/trace?name=retired&from={END - 9 * MINUTE}")
    assert len(retired["time"]) == 10 and "not watched" in site.get("/series?name=retired").text
