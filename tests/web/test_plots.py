"""The plot component, in a real browser, and a page that stays open."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, iso
from monitor.engine.views import Snapshot
from monitor.outputs.display import moment
from monitor.outputs.page_paths import alert_path
from monitor.store.writer import Store
from tests.support.programs import free_port
from tests.support.views import END, alert_on, scored_of, station_names, trace_of

NAMES = station_names(8)
QUIET = f"/series?name={NAMES[1]}"


def view(page):
    """The ends of the plot's period."""
    page.locator("series-plot canvas").first.wait_for()
    return page.evaluate("(({ from, to }) => [from, to])(document.querySelector('series-plot').view)")


def place(page, share):
    """The point at this share of the plot's width."""
    (area := page.locator(".series .u-over")).scroll_into_view_if_needed()
    box = area.bounding_box()
    return {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}


def next_refresh(page):
    page.evaluate("refresh()")


def test_a_past_alert_opens_at_its_period_after_a_restart_with_every_witness(serve, page, tmp_path):
    traces = {name: trace_of(i, 6000) for i, name in enumerate(NAMES)}
    own, row = traces[NAMES[0]], 1000
    own.observed[row] = 31.25
    scored = scored_of(traces)
    scored.flag[row, 0] = 3
    with Store(tmp_path) as store:
        store.append(Readings.from_rows(list(map(Series, NAMES)), scored.time, scored.observed))
    before = serve(NAMES, folder=tmp_path)
    before.view.bands.record(scored)
    before.view.bands.close()

    site, fired = serve(NAMES, folder=tmp_path), int(own.time[row])
    site.view.condition = replace(site.view.condition, timezone="Asia/Kolkata")
    words = f"It jumped at {iso(fired)}."
    alert = alert_on(NAMES[0], fired, resolved=fired + HOUR, witnesses=NAMES[1:], observed=31.25, summary=words)
    site.view.past = (alert,)
    page.goto(site.url + "/alerts")
    page.locator("[data-key=past] a").click()
    start, end = view(page)
    assert fired - 4 * HOUR < start < alert.since and alert.resolved < end < fired + 3 * HOUR
    local = moment(fired, "Asia/Kolkata")
    expect(page.locator("[data-key=sentence]")).to_have_text(f"As of {local}: It jumped at {local}.")
    expect(page.locator(".series p")).to_contain_text(f"{local}reads 31.25 °C · flagged: spike · expected")
    said = re.search(r"expected ([\d.]+)", page.inner_text(".series .readout"))[1]
    assert float(said) == pytest.approx(own.expected[row], abs=0.02)
    expect(page.locator(".witness a")).to_have_text(NAMES[1:])
    expect(page.locator("series-plot .legend")).to_contain_text("expected, with its band")


def test_a_mouse_zooms_and_reads_and_the_address_keeps_the_period(serve, page):
    site = serve(NAMES)
    page.goto(site.url + QUIET)
    start, end = view(page)
    page.mouse.move(**place(page, 0.25))
    page.mouse.down()
    page.mouse.move(**place(page, 0.5))
    page.mouse.up()
    zoomed = view(page)
    assert [(when - start) / (end - start) for when in zoomed] == pytest.approx([0.25, 0.5], abs=0.01)
    page.wait_for_url("**/*from=*")
    page.reload()
    assert view(page) == zoomed
    page.mouse.move(**place(page, 0.3))
    trace = site.view.trace(NAMES[1])
    [row] = np.flatnonzero([moment(when) == page.inner_text(".series b") for when in trace.time.tolist()])
    assert (trace.time[row] - zoomed[0]) / (zoomed[1] - zoomed[0]) == pytest.approx(0.3, abs=0.01)
    expect(page.locator(".series .readout")).to_contain_text(f"reads {trace.observed[row]:.7g} °C")


def test_a_keyboard_zooms_pans_and_reads(serve, page):
    page.goto(serve(NAMES).url + QUIET)
    start, end = view(page)
    page.locator(".strips").focus()
    for key in "++":
        page.keyboard.press(key)
    assert view(page) == pytest.approx([end - (end - start) / 4, end], abs=1)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".series b")).to_have_text(moment(END - MINUTE))
    page.keyboard.press("Shift+ArrowLeft")
    assert view(page)[1] == pytest.approx(end - (end - start) / 16, abs=1)
    page.keyboard.press("0")
    assert view(page) == [start, end]


def test_fingers_zoom_pan_and_read(serve, phone):
    phone.goto(serve(NAMES).url + QUIET)
    start, end = view(phone)
    session = phone.context.new_cdp_session(phone)

    def touch(*ways):
        for kind, done in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
            points = [place(phone, a + done * (b - a)) | {"id": i} for i, (a, b) in enumerate(ways)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        phone.wait_for_function("() => !document.querySelector('series-plot').held")
        return [(when - start) / (end - start) for when in view(phone)]

    assert touch((0.4, 0.1), (0.6, 0.9)) == pytest.approx([0.375, 0.625], abs=0.01)
    assert touch((0.2, 0.7)) == pytest.approx([0.25, 0.5], abs=0.01)
    phone.touchscreen.tap(**place(phone, 0.5))
    expect(phone.locator(".cursor")).to_be_visible()
    read = phone.evaluate("document.querySelector('series-plot').shown")
    assert (read - start) / (end - start) == pytest.approx(0.375, abs=0.01)


def test_a_refresh_keeps_focus_selection_scroll_and_zoom(serve, page):
    site = serve(station_names(60))
    page.goto(site.url + "/series?sort=score")
    last = site.view.current.series[-1]
    link = page.get_by_role("link", name=last.name)
    link.focus()
    link.evaluate("(link) => getSelection().selectAllChildren(link)")
    scrolled = page.evaluate("scrollY")
    series = (*site.view.current.series[:-1], replace(last, score=0.9, value=77))
    site.view.current = replace(site.view.current, series=series)
    next_refresh(page)
    expect(page.locator("tr").nth(2)).to_contain_text("77 °C")
    expect(link).to_be_focused()
    assert page.evaluate("[scrollY, String(getSelection())]") == [scrolled, last.name] and scrolled > 500

    page.goto(f"{site.url}{QUIET}&from={END - 3 * HOUR}&to={END - HOUR}")
    page.get_by_label("Zoom in").click()
    zoomed, top = view(page), page.locator("#plot").bounding_box()["y"]
    page.evaluate("scrollBy(0, 200)")
    site.view.current = replace(site.view.current, alerts=(alert_on(NAMES[1]),))
    next_refresh(page)
    expect(page.locator("#heading .pill")).to_have_text("alerting")
    expect(page.get_by_label("Zoom in")).to_be_focused()
    assert (view(page), page.locator("#plot").bounding_box()["y"]) == (zoomed, pytest.approx(top - 200, abs=1))


def test_a_page_says_when_it_is_not_current_and_outlives_a_restart(serve, phone):
    site = serve(NAMES, listen=f"127.0.0.1:{free_port()}")
    running, condition = site.view.current, site.view.condition
    phone.clock.install()
    phone.goto(site.url + QUIET)
    view(phone)
    phone.evaluate("getSelection().selectAllChildren(document.querySelector('h1')), scrollTo(0, 9999)")

    def until(title):
        for _ in range(100):
            phone.clock.fast_forward(6000)
            phone.wait_for_timeout(50)
            if phone.title().startswith(title):
                return
        pytest.fail(phone.title())

    site.view.current = replace(running, alerts=())
    until(NAMES[1])
    site.server.stop()
    until("Not answering")
    expect(phone.locator("#stale")).to_be_in_viewport()
    site.view.current, site.view.condition = Snapshot(), replace(condition, ready=False)
    site.server.start()
    until("Starting and catching up")
    site.view.current, site.view.condition = running, condition
    until(f"1 open alert · {NAMES[1]}")
    expect(phone.locator("#stale")).to_be_hidden()
    assert view(phone)[1] == END


def test_a_request_that_hangs_makes_the_page_stale(serve, page):
    page.clock.install()
    page.goto(serve().url)
    page.evaluate("window.fetch = () => new Promise(() => {}), 0")
    page.clock.fast_forward(DAY)
    expect(page).to_have_title("Not answering · grangerd")


def test_an_alert_that_is_gone_is_told_so(serve):
    assert serve().get(alert_path(alert_on("nobody"))).status == 404
