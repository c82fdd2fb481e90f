"""The pages, in a real browser."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from connectors.source import Health
from connectors.times import HOUR
from monitor.engine.views import Snapshot, Trace
from monitor.web.backtest_report import MAX_PLOTS, backtest_report
from tests.support.programs import program
from tests.support.views import END, ODD_NAMES, alert_on, backtest_of, series_view, station_names

PAGES = ["/", "/alerts", "/series", "/graph", "/clusters"]
MARKUP = ODD_NAMES[0] + ODD_NAMES[1]
NAN = float("nan")

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy, or a request for anything but a page."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda asked: asked.resource_type in ("document", "fetch") or faults.append(asked.url))
        yield page
    assert faults == []


def is_plain_and_fits(page):
    elements = page.locator("img, script").count()
    return elements == 1 and page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_users_text_stays_text_on_every_page(serve, page):
    site = serve(ODD_NAMES)
    view = site.view
    view.current = replace(view.current, series=tuple(replace(one, unit=MARKUP) for one in view.current.series))
    view.past = (alert_on(MARKUP + "*", END - 2 * HOUR, resolved=END - HOUR, kind="silent", members=ODD_NAMES),)
    source = replace(view.condition.sources[0], name=MARKUP, health=Health(False, MARKUP))
    view.condition = replace(view.condition, problems=(MARKUP,), sources=(source,))
    view.clustering = {
        "time": "2026-03-10T12:00:00Z", "method": "clicot", "records": 9, "noise": 2,
        "clusters": [{"id": 0, "size": 7, "description": MARKUP, "members": ODD_NAMES}],
        "moved": [{"record": MARKUP, "from": -1, "to": 0}],
    }  # fmt: skip
    for path in [*PAGES, f'/series?q=">{MARKUP}', f"/series?name={MARKUP}"]:
        page.goto(site.url + path)
        assert ODD_NAMES[0] in page.inner_text("main") and is_plain_and_fits(page), path


def test_each_name_leads_to_its_own_page(serve, page):
    site = serve(ODD_NAMES)
    page.goto(site.url + "/series")
    titles = []
    for address in page.eval_on_selector_all("td.name a", "links => links.map(link => link.href)"):
        page.goto(address)
        titles.append(page.text_content("h1"))
        assert page.locator("path.band").count() == 1 and is_plain_and_fits(page)
    assert sorted(titles) == sorted(ODD_NAMES)


def test_5000_series_are_searched_as_one_types(serve, page):
    site = serve(station_names(5000))
    assert all(len(site.get(path).body) < 200_000 for path in PAGES)
    page.goto(site.url + "/series")
    page.get_by_text("Next").click()
    expect(page.locator(".pager")).to_contain_text("101 to 200 of 5,000")
    page.get_by_role("searchbox").press_sequentially("soil 0999")
    expect(page.locator("td.name")).to_have_text(["site-0999/soil_temperature"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("State").select_option("alerting")
    expect(page.locator("td.name")).to_have_text(["site-0000/air_temperature"])


def test_an_open_page_follows_the_daemon_and_says_when_it_cannot(serve, page):
    site = serve()
    page.clock.install()
    page.goto(site.url)
    expect(page.locator("h1")).to_have_text("1 open alert")
    site.view.current = replace(site.view.current, alerts=())
    page.clock.fast_forward(6000)
    expect(page.locator("h1")).to_have_text("All is well with 5 watched series")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.context.set_offline(True)
    page.clock.fast_forward(6000)
    expect(page.get_by_role("alert")).to_contain_text("grangerd is not answering")


def test_dragging_across_a_plot_zooms(serve, page):
    page.goto(serve().url + "/series?name=site-0000/air_temperature")
    plot = page.locator(".plot").first
    box, (start, end) = plot.bounding_box(), map(int, plot.get_attribute("data-x").split())
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.up()
    page.wait_for_url("**/*from=*")
    shares = [(int(when) - start) / (end - start) for when in plot.get_attribute("data-x").split()]
    assert shares == pytest.approx([0.25, 0.5], abs=0.01)


def test_the_pages_fit_a_phone(serve, page):
    site = serve()
    page.set_viewport_size({"width": 390, "height": 800})
    for path in [*PAGES, "/series?name=site-0000/air_temperature"]:
        page.goto(site.url + path)
        assert is_plain_and_fits(page), path


def test_the_report_leads_from_the_timeline_to_each_plot(page, tmp_path):
    (report := tmp_path / "report.html").write_text(
        backtest_report(backtest_of(ODD_NAMES, 3000, 14), MARKUP, 1, [MARKUP])
    )
    page.goto(report.as_uri())
    assert page.text_content("h1") == f"Backtest of {MARKUP}" and is_plain_and_fits(page)
    assert page.locator("article path.band").count() == page.locator(".lanes a").count() == 14
    page.locator(".lanes a[href='#alert-3']").click()
    assert page.text_content("article:target h3") == ODD_NAMES[2]
    page.get_by_role("searchbox").fill("inner")
    expect(page.locator("article:visible")).to_have_count(2)


def test_the_report_stays_light_on_a_year_of_minutes_with_many_alerts():
    report = backtest_report(backtest_of(station_names(5), 525_600, 5000), "a year", 1)
    assert report.count("<article") == MAX_PLOTS and len(report) < 3_000_000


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
    for path in [*PAGES, "/series?name=a", "/series?name=a&from=9&to=1", "/api/v1/trace?name=a"]:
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
        site.view.condition, sources=(replace(site.view.condition.sources[0], health=Health(up)),)
    )
    overview = site.get("/").text
    assert words in overview and "dot good" not in overview
