from urllib.parse import quote

import pytest

from connectors.core.times import HOUR, iso
from monitor.engine.views import Snapshot
from tests.support.views import END, ODD_NAMES, alert_on, series_view, station_names


def test_alerts(serve):
    site, (first, second) = serve(), station_names(2)
    site.view.past = tuple(alert_on(name, END - 2 * HOUR, resolved=END - HOUR) for name in (second, first))

    def listed(query):
        return [(one["series"], one["resolved"]) for one in site.json(f"/api/v1/alerts?{query}")["alerts"]]

    assert listed("") == [(first, None)]
    assert listed("state=resolved&limit=1") == [(second, iso(END - HOUR))]
    assert listed(f"state=all&series={first}") == [(first, None), (first, iso(END - HOUR))]


def test_series_are_searched_by_words_patterns_and_state(serve):
    site = serve(station_names(10))

    def names(query):
        return [one["name"] for one in site.json(f"/api/v1/series?{query}")["series"]]

    assert names("q=SOIL+0001") == names("q=site-*1/s??l") == ["site-0001/soil_temperature"]
    assert names("state=alerting") == ["site-0000/air_temperature"]
    assert names("state=silent") == names("q=[") == []


def test_a_missing_number_is_null(serve):
    site = serve(snapshot=Snapshot((series_view("a", value=float("nan"), high=float("inf"), last_seen=None),)))
    [one] = site.json("/api/v1/series")["series"]
    assert (one["value"], one["high"], one["last_seen"], one["low"]) == (None, None, None, 19)


def test_any_name_has_a_trace(serve):
    site = serve(ODD_NAMES)
    for name in ODD_NAMES:
        trace = site.json(f"/api/v1/trace?name={quote(name)}")
        assert (trace["series"]["name"], trace["time"][-1]) == (name, iso(END))
        assert trace["observed"] == site.view.trace(name).observed.tolist()


def test_status_and_graph(serve):
    site = serve()
    status, edges = site.json("/api/v1/status"), site.json("/api/v1/graph")["edges"]
    assert (status["summary"], status["series"]["watched"], status["sources"][0]["up"]) == ("1 open alert", 5, True)
    assert (len(edges), sum(edge["broken"] for edge in edges)) == (15, 1)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("alerts?state=open", 400, "firing, resolved or all"),
        ("alerts?state=all&limit=-1", 400, "whole number"),
        ("alerts?state=all&limit=%C2%B2", 400, "whole number"),
        ("series?state=asleep", 400, "watched"),
        ("trace?name=nobody", 404, "nobody"),
        ("clusters", 404, "nothing has been clustered"),
        ("other", 404, "/api/v1/alerts"),
    ],
)
def test_a_bad_request_is_told_why(serve, path, status, cause):
    site = serve()
    assert site.get(f"/api/v1/{path}").status == status
    assert cause in site.json(f"/api/v1/{path}")["error"]
