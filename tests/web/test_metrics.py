import subprocess
from dataclasses import replace

from prometheus_client.parser import text_string_to_metric_families

from monitor.engine.views import Snapshot
from tests.support.programs import program
from tests.support.views import END, ODD_NAMES, alert_on, series_view, station_names

NAN = float("nan")


def scrape(site):
    """Samples as {name: {label values: value}}."""
    found = {}
    for family in text_string_to_metric_families(site.get("/metrics").text):
        for sample in family.samples:
            key, own = tuple(sample.labels.values()), found.setdefault(sample.name.removeprefix("grangerd_"), {})
            assert key not in own
            own[key] = sample.value
    return found


def test_promtool_accepts_a_scrape_with_odd_names(serve):
    site = serve([*ODD_NAMES, "ends in \\", "lone \udc80", "lone \udc81"])
    site.view.clustering = {"clusters": [{"id": 3, "size": 7}], "noise": 2, "moved": [{}]}
    site.view.condition = replace(site.view.condition, pushes={"http://am:9093": (4, 1)})
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=site.get("/metrics").body, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    samples = scrape(site)
    assert {(name,) for name in ODD_NAMES} < samples["series_score"].keys()
    assert samples["alert_firing"] == {("dependency", ODD_NAMES[0]): 1}
    assert samples["cluster_records"] == {("3",): 7, ("-1",): 2}
    assert samples["alertmanager_push_failures_total"] == {("http://am:9093",): 1}


def test_values(serve):
    samples, first = scrape(serve()), (station_names(1)[0],)
    numbers = [
        samples[f"series_{name}"][first] for name in ("value", "expected", "expected_low", "expected_high", "score")
    ]
    assert numbers == [24.1, 20.25, 19, 21.5, 1.75]
    assert samples["readings_total"] == {("mqtt://broker:1883",): 12_345}
    assert samples["rejected_total"] == {("bad_json", "mqtt://broker:1883"): 2}
    assert samples["refits_total"] == {(): 3}
    assert samples["link_broken"] == {(*first, "site-0000/soil_temperature"): 1}


def test_a_silent_series_loses_its_value_and_keeps_its_time(serve):
    site = serve(snapshot=Snapshot((series_view("a"),)))
    assert scrape(site)["series_value"] == {("a",): 20.5}
    site.view.current = Snapshot((series_view("a", state="silent", value=NAN, high=float("inf")),))
    samples = scrape(site)
    assert "series_value" not in samples and "series_expected_high" not in samples
    assert samples["series_last_seen_timestamp_seconds"] == {("a",): END / 1000}
    assert samples["series_state"] == {("a", "silent"): 1}


def test_the_number_of_samples_is_bounded_and_suspects_come_first(serve):
    names = station_names(500)
    site = serve(names, metrics_series=20)
    site.view.current = replace(site.view.current, alerts=(alert_on(names[-1]),))
    samples = scrape(site)
    assert len(samples["series_score"]) == 20 and (names[-1],) in samples["series_score"]
    assert len(samples["link_strength"]) <= 3 * 20
    assert samples["series_unexported"] == {(): 480}
    assert samples["series"][("watched",)] == 500


def test_an_alert_keeps_its_labels_while_its_sentence_changes(serve):
    site = serve(snapshot=Snapshot(alerts=(alert_on("a", summary="first"),)))
    before = scrape(site)["alert_info"]
    site.view.current = Snapshot(alerts=(alert_on("a", summary="second"),))
    assert scrape(site)["alert_info"] == before == {("dependency", "a", "first"): 1}
    site.view.current = Snapshot(alerts=(alert_on("a", END, summary="another alert"),))
    assert scrape(site)["alert_info"] == {("dependency", "a", "another alert"): 1}
