"""A backtest's report.html, in a real browser."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from connectors.core.times import DAY, HOUR, MINUTE, WEEK
from monitor.engine.views import Trace
from monitor.outputs.display import moment
from monitor.outputs.web.backtest_report import MAX_ALERTS, backtest_report
from tests.support.views import END, ODD_NAMES, alert_on, backtest_of, station_names

MARKUP = ODD_NAMES[0] + ODD_NAMES[1]


def opened(page, folder, report):
    (path := folder / "report.html").write_text(report)
    page.context.set_offline(True)
    page.goto(path.as_uri())
    return path


def test_the_timeline_leads_to_each_plot_and_text_stays_text(phone, tmp_path):
    result = backtest_of(ODD_NAMES, 3000, 14)
    own, alert = result.traces[ODD_NAMES[2]], result.alerts[2]
    own.observed[np.searchsorted(own.time, alert.fired) + np.array([0, -1])] = 1e30, -0.125
    opened(phone, tmp_path, backtest_report(result, MARKUP, 1, [MARKUP]))
    assert phone.text_content("h1") == f"Backtest of {MARKUP}" and not phone.locator("img").count()
    phone.locator(".lane a[href='#alert-3']").tap()
    expect(phone.locator("article:target h3")).to_have_text(ODD_NAMES[2])
    expect(phone.locator("article:target .end")).to_contain_text("lasted 1h 10m")
    expect(phone.locator("article:target .witness")).to_have_count(3)
    assert 1e30 in phone.evaluate("async (name) => (await reportData.trace(name)).observed", ODD_NAMES[2])
    assert phone.evaluate("Math.max(innerWidth, document.documentElement.scrollWidth)") == 360


def test_the_filter_rules_the_timeline_the_counts_and_the_lists_alike(page, tmp_path):
    names = station_names(10)
    result = backtest_of(names, 3000, 10)
    outage = alert_on("site-0001/*", END - 9 * HOUR, resolved=END - 8 * HOUR, kind="silent", members=tuple(names[5:]))
    opened(page, tmp_path, backtest_report(replace(result, alerts=(*result.alerts, outage)), "trial", 1))

    def counts():
        tally = "all('#tally i').reduce((sum, part) => sum + Number(part.style.flexGrow), 0)"
        bars = {bar.get_attribute("href") for bar in page.locator(".lane .bar:visible").all()}
        return page.locator("article:not([hidden])").count(), len(bars), page.evaluate(tally)

    assert counts() == (11, 11, 11)
    page.get_by_role("searchbox").fill("0001 soil")
    assert counts() == (2, 2, 2)
    expect(page.locator("details.series:visible .count")).to_have_text(["2 alerts"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Kind").select_option("silent")
    assert counts() == (1, 1, 1) and page.locator(".lane:visible").count() == 5


def test_a_year_of_50_series_is_under_10_mb_and_opens_at_a_quiet_week(page, tmp_path):
    names, steps = station_names(50), 365 * DAY // (15 * MINUTE)
    result = backtest_of(names, steps, MAX_ALERTS + 100)
    time = END - 15 * MINUTE * np.arange(steps)[::-1]
    traces = {name: Trace(time, t.observed, t.expected, t.low, t.high, t.score) for name, t in result.traces.items()}
    result = replace(result, time=time, traces=traces)  # its alerts all lie in the last 20 days
    path = opened(page, tmp_path, backtest_report(result, "a year", 1, zone="America/Denver"))
    assert path.stat().st_size < 10_000_000
    series = page.locator(f"details[data-name='{names[7]}']")
    series.locator("summary").press("Enter")
    day = moment(END - 200 * DAY)[:10]
    series.locator("canvas").first.wait_for()
    series.get_by_label("Go to a date").fill(day)
    expect(series.locator(".caption")).to_contain_text(f"{day} 00:00 to")
    plot = series.locator("series-plot")
    start, end = plot.evaluate("(plot) => [plot.view.from, plot.view.to]")
    assert end - start == WEEK and moment(start, "America/Denver") == f"{day} 00:00"
    rows, when, read = plot.evaluate("({ strips: [top], shown }) => [top.rows, shown, top.readout.textContent]")
    assert rows[1] - rows[0] > 7 * 24
    assert abs(float(read.split()[1]) - traces[names[7]].observed[np.searchsorted(time, when)]) < 0.001
