"""The pages, in a real browser."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from connectors.core.source import SourceHealth
from connectors.core.times import HOUR, iso
from monitor.alerts.alert import Mark
from monitor.engine.views import Link, Snapshot, Trace
from monitor.outputs.page_paths import alert_path
from monitor.store.marks.mark_files import add_mark
from tests.support.views import END, ODD_NAMES, alert_on, series_view, station_names

PAGES = ["/", "/alerts", "/series", "/marks", "/graph", "/clusters"]
MARKUP = ODD_NAMES[0] + ODD_NAMES[1]
NAN = float("nan")


def is_plain_and_fits(page):
    elements = page.locator("img, script").count()
    return elements == 1 and page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_users_text_stays_text_on_every_page(serve, page):
    site = serve(ODD_NAMES)
    view = site.view
    view.current = replace(view.current, series=tuple(replace(one, unit=MARKUP) for one in view.current.series))
    view.past = (alert_on(MARKUP + "*", END - 2 * HOUR, resolved=END - HOUR, kind="silent", members=ODD_NAMES),)
    source = replace(view.condition.sources[0], name=MARKUP, health=SourceHealth(False, MARKUP))
    view.condition = replace(view.condition, problems=(MARKUP,), sources=(source,))
    view.clustering = {
        "time": "2026-03-10T12:00:00Z", "method": "clicot", "records": 9, "noise": 2,
        "clusters": [{"id": 0, "size": 7, "description": MARKUP, "members": ODD_NAMES}],
        "moved": [{"record": MARKUP, "from": -1, "to": 0}],
    }  # fmt: skip
    add_mark(view.folder, Mark("visit", "*", END - HOUR, note=MARKUP, visit_kind="moved", author=MARKUP))
    for path in [*PAGES, f'/series?q=">{MARKUP}', f"/series?name={MARKUP}", alert_path(view.past[0])]:
        page.goto(site.url + path)
        if page.locator("series-plot").count():
            expect(page.locator("series-plot .marks")).to_contain_text(MARKUP)
        assert ODD_NAMES[0] in page.inner_text("main") and is_plain_and_fits(page), path


def test_each_name_leads_to_its_own_page(serve, page):
    site = serve(ODD_NAMES)
    page.goto(site.url + "/series")
    titles = []
    for address in page.eval_on_selector_all("td.name a", "links => links.map(link => link.href)"):
        page.goto(address)
        titles.append(page.text_content("h1"))
        expect(page.locator(".series .readout")).to_contain_text("expected")
        assert is_plain_and_fits(page)
    assert sorted(titles) == sorted(ODD_NAMES)


def test_5000_series_are_searched_as_one_types(serve, page):
    site = serve(station_names(5000))
    assert all(len(site.get(path).body) < 200_000 for path in PAGES)
    page.goto(site.url + "/series")
    page.get_by_text("Next").click()
    expect(page.locator(".pagination")).to_contain_text("101 to 200 of 5,000")
    page.get_by_role("searchbox").press_sequentially("soil 0999")
    expect(page.locator("td.name")).to_have_text(["site-0999/soil_temperature"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("State").select_option("alerting")
    expect(page.locator("td.name")).to_have_text(["site-0000/air_temperature"])


def test_the_pages_fit_a_phone_and_keep_long_names_apart(serve, phone):
    names = [f"catchment-north/monitoring-station-{i}/multiparameter_sonde/water_temperature_mean" for i in range(6)]
    site = serve(names)
    site.view.past = (alert_on(names[1], END - 2 * HOUR, resolved=END - HOUR),)
    add_mark(site.view.folder, Mark("ignore", names[1], END - HOUR, END + HOUR, "x" * 80))
    site.view.clustering = {
        "time": iso(END), "method": "clicot", "records": 6, "noise": 0, "moved": [],
        "clusters": [{"id": 0, "size": 6, "description": "all of them", "members": names}],
    }  # fmt: skip
    for path in [*PAGES, alert_path(site.view.past[0]), f"/series?name={names[0]}"]:
        phone.goto(site.url + path)
        assert phone.evaluate("Math.max(innerWidth, document.documentElement.scrollWidth)") == 360, path
        assert phone.evaluate("all('.card').every((card) => card.scrollWidth <= card.clientWidth)"), path
    labels = phone.locator(".node text").all_text_contents()
    assert len(set(labels)) == len(labels) == 6 and max(map(len, labels)) <= 36


def test_an_alert_shows_under_every_series_that_it_covers(serve, page):
    names = station_names(5)
    site = serve(names)
    site.view.current = replace(site.view.current, alerts=(alert_on(names[0], members=(names[0], names[4])),))
    site.view.past = (alert_on("site-0000/*", END - 9 * HOUR, resolved=END - 8 * HOUR, kind="silent", members=names),)
    page.goto(site.url + "/series?sort=score")
    expect(page.locator("tr:has(.pill.alerting) .name")).to_have_text([names[0], names[4]])
    assert page.locator("td.name").all_text_contents()[1].strip() == names[4]
    page.get_by_role("link", name=names[4]).click()
    expect(page.locator("#heading .pill")).to_have_text("alerting")
    page.get_by_role("link", name="site-0000/*").click()
    expect(page.locator("h1")).to_have_text("Past alert")


def test_the_list_and_the_graph_give_one_answer_on_what_predicts_a_series(serve, page):
    series = [series_view("a", witnesses=("b", "e")), *map(series_view, "bcdef")]
    links = (Link("b", "a", 20, 0.7), Link("b", "a", 1, 0.1), Link("a", "c", 0, 0.3), Link("a", "d", 2, 0.1))
    site = serve(snapshot=Snapshot(tuple(series), links=(*links, Link("e", "f", 1, 0.9))))
    answer = [
        "b changes about 20m earlier witness strong",
        "e helps to estimate it, together with the others witness",
        "c changes at the same time moderate",
    ]
    page.goto(site.url + "/series?name=a")
    expect(page.locator("[data-key=predictors] li")).to_have_text(answer)
    expect(page.locator("[data-key=followers] li")).to_have_text(["d changes about 2m later weak"])
    assert sorted(page.locator(".node text").all_text_contents()) == list("abcde")
    page.goto(site.url + "/graph?q=a")
    expect(page.locator(".relations li")).to_have_text(answer)


def test_lag_skew_offset_flags_and_unwatched_series_are_shown(serve):
    site, name = serve(), station_names(1)[0]
    trouble = {"alerts": (), "flagged": {"spike": 7}, "lag": 2 * HOUR, "lag_bound": HOUR}
    site.view.current = replace(site.view.current, **trouble)
    assert "scoring is 2h behind" in site.json("/api/v1/status")["summary"]
    site.view.current = replace(site.view.current, unwatched=(name,))
    overview, own = site.get("/").text, site.get(f"/series?name={name}").text
    assert all(words in overview for words in ("1 series unwatched", "1h 30m behind", "+1.5 °C", "flagged: 7 spike"))
    assert all(words in own for words in ("too far behind", "1h 30m behind", "+1.5 °C"))
    metrics = site.get("/metrics").text
    assert "900ms" not in overview and metrics.count("grangerd_series_skew_seconds{") == 1
    assert 'flagged_total{reason="spike"} 7' in metrics and "grangerd_scoring_lag_seconds 7200" in metrics
    assert f'grangerd_series_offset{{series="{name}"}} 1.5' in metrics


@pytest.mark.parametrize("observed", [[], [NAN] * 3, [7], [7, 7, 7], [-1e308, 1e308, NAN]])
@pytest.mark.parametrize("states", [(), ("idle", "heating")])
def test_a_series_with_little_to_plot_still_has_its_pages(serve, observed, states):
    blank = dict.fromkeys(("value", "expected", "low", "high", "score"), NAN)
    one = series_view("a", state="learning", reason="it has 3 of 300 rows", family="", states=states, **blank)
    site = serve(snapshot=Snapshot((one,), (alert_on("a", witnesses=("gone",)),)))
    nothing = np.full(len(observed), NAN)
    site.view.trace = lambda name: Trace(
        END + np.arange(len(observed)) * 1000, np.array(observed, float), *[nothing] * 4
    )
    for path in [*PAGES, "/series?name=a", "/api/v1/trace?name=a&from=9&to=1", "/api/v1/trace?name=a&from=0"]:
        assert site.get(path).status == 200, path
    assert "it has 3 of 300 rows" in site.get("/series").text


@pytest.mark.parametrize(
    ("state", "up", "words"),
    [
        (None, True, "Waiting for the first reading"),
        ("learning", True, "nothing is watched yet"),
        ("set_aside", True, "Nothing can be watched"),
        ("silent", True, "but 1 series silent"),
        ("watched", False, "1 source down"),
    ],
)
def test_the_overview_is_never_green_while_deaf(serve, state, up, words):
    site = serve(snapshot=Snapshot((series_view("a", state=state),) if state else ()))
    site.view.condition = replace(
        site.view.condition, sources=(replace(site.view.condition.sources[0], health=SourceHealth(up)),)
    )
    overview = site.get("/").text
    assert words in overview and "dot good" not in overview
