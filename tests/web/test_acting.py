"""Marks from the pages and the API, and who may make them."""

import socket
from base64 import b64encode
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from connectors.core.times import HOUR, iso, now
from monitor.alerts.alert import Mark
from monitor.outputs.page_paths import alert_path
from monitor.outputs.web.serving import peers
from monitor.store.marks.mark_files import add_mark
from tests.support.views import END, alert_on, station_names

NAME = station_names(1)[0]
LOGIN = {"Authorization": "Basic " + b64encode(b"grangerd:secret").decode()}


@pytest.fixture
def guarded(serve, tmp_path):
    (tmp_path / "password").write_text("secret")
    return serve(password_file=tmp_path / "password")


def test_marks_are_added_listed_ended_and_undone(serve):
    site = serve()
    site.view.condition = replace(site.view.condition, timezone="Europe/Berlin")
    status, answer = site.change("POST", action="visit", match=NAME, start="2026-03-10T08:00", offset=0.5, note="pH 7")
    visit = answer["mark"]
    assert (status, visit["start"], visit["visit_kind"]) == (201, "2026-03-10T07:00:00Z", "calibrated")
    ignore = site.change("POST", action="ignore", match="site-*", start=iso(END - HOUR), author="Ana")[1]["mark"]
    assert (ignore["end"], ignore["author"], visit["author"]) == (iso(END + HOUR), "Ana", "local user")
    assert site.json(f"/api/v1/marks?series={NAME}")["marks"] == [ignore, visit]

    assert site.change("PATCH", f"/{ignore['id']}")[0] == 200
    assert [site.change("DELETE", f"/{visit['id']}")[0] for _ in range(2)] == [200, 404]
    [left] = site.view.archive.marks()
    assert (left.author, left.start) == ("Ana", END - HOUR) and left.end <= now()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"action": "delete"}, "action: Input should be 'ignore'"),
        ({"match": "site-0000/air_temprature"}, f"did you mean '{NAME}'"),
        ({"for": "soon"}, "for: 'soon' is not a duration"),
        ({"start": "yesterday"}, "start must be a time"),
        ({"end": iso(END - HOUR)}, "not after the start"),
        ({"offset": 1}, "only visit"),
        ({"action": "visit", "offset": "nan"}, "not a number"),
        ({"action": "accept", "start": iso(END + 9 * HOUR)}, "in the future"),
        ({"note": "x" * 3000}, "longer than the limit"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_mark_is_told_why_and_not_stored(serve, content, cause):
    site = serve()
    status, answer = site.change("POST", **{"action": "ignore", "match": NAME} | content)
    assert status == 400 and cause in answer["error"] and site.view.archive.marks() == []


def test_a_request_beyond_the_limit_is_refused(serve):
    assert serve().get("/api/v1/marks", {"Content-Length": "70000"}, "POST").status == 413


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"insecure": True}, {}),
        ({"url": "https://ops.example/grangerd"}, {}),
        ({"hosts": ["ops.example"]}, {}),
        ({}, {"X-Forwarded-For": "127.0.0.1"}),
        ({}, {"Forwarded": "for=192.0.2.7"}),
        ({}, {"Via": "1.1 proxy"}),
        ({}, {"Host": "192.0.2.7:8080"}),
    ],
)
def test_without_a_password_only_loopback_itself_may_change(serve, settings, headers):
    site = serve(**settings)
    add_mark(site.view.folder, mark := Mark("ignore", NAME, END - HOUR, END + HOUR))
    for method, path in (("POST", ""), ("PATCH", f"/{mark.id}"), ("DELETE", f"/{mark.id}")):
        status, answer = site.change(method, path, headers, action="accept", match=NAME)
        assert status == 403 and "need a password" in answer["error"]
    assert site.view.archive.marks() == [mark]
    page = site.get(f"/series?name={NAME}", headers).text
    assert "need a password" in page and "data-act=" not in page


def test_a_proxy_that_adds_no_header_is_known_by_its_protocol(serve):
    with socket.create_connection(("127.0.0.1", serve().port), 20) as proxy:
        proxy.sendall(b"DELETE /api/v1/marks/0 HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert proxy.recv(12).endswith(b" 403")


@pytest.mark.parametrize(("uid", "status"), [(33, 403), (65_534, 403), (None, 403), (54_321, 201)])
def test_a_proxy_that_leaves_no_trace_is_known_by_its_account(serve, monkeypatch, uid, status):
    monkeypatch.setattr(peers, "_owner", lambda *_: uid)
    monkeypatch.setattr(peers.os, "geteuid", lambda: 990)
    assert serve().change("POST", action="accept", match=NAME)[0] == status


def test_with_a_password_a_change_needs_it_and_may_pass_a_proxy(guarded):
    assert guarded.change("POST", action="accept", match=NAME)[0] == 401
    proxied = {"X-Forwarded-For": "192.0.2.7", "Origin": "https://ops.example", "Sec-Fetch-Site": "same-origin"}
    status, answer = guarded.change("POST", "", LOGIN | proxied, action="accept", match=NAME)
    assert (status, answer["mark"]["author"]) == (201, "grangerd")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
    ],
)
def test_another_sites_page_may_change_nothing(serve, guarded, headers):
    for site in (serve(), guarded):
        assert site.change("POST", "", LOGIN | headers, action="accept", match=NAME)[0] in (403, 415)
        assert site.view.archive.marks() == []


def test_a_visit_is_recorded_and_undone_by_touch(guarded, phone):
    phone.goto(guarded.url.replace("//", "//grangerd:secret@") + alert_path(guarded.view.current.alerts[0]))
    phone.get_by_role("button", name="Record a visit").tap()
    phone.get_by_label("What was done").select_option("cleaned")
    phone.get_by_label("Offset").fill("-0.25")
    phone.get_by_label("Note").fill("spider in the shield")
    phone.get_by_label("Your name").fill("Ana")
    phone.get_by_label("When").fill("2999-01-01T00:00")
    phone.get_by_role("button", name="Save").tap()
    expect(phone.locator("dialog .notice")).to_contain_text("in the future")
    phone.evaluate("refresh()")
    phone.get_by_label("When").fill("")
    phone.get_by_role("button", name="Save").tap()
    expect(phone.locator("series-plot .marks")).to_contain_text("cleaned by Ana, offset -0.25: spider in the shield")
    expect(phone.locator("[data-key=marks]")).to_contain_text("spider in the shield")
    phone.locator("#toast").get_by_role("button", name="Undo").tap()
    expect(phone.locator("series-plot .marks")).to_be_empty()
    assert guarded.view.archive.marks() == []


def test_an_alert_is_ignored_by_keyboard_and_does_not_look_healed(serve, page):
    site = serve()
    page.goto(site.url)
    page.get_by_role("button", name="Ignore").press("Enter")
    page.keyboard.type("new mast")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("ignored by local user")
    expect(page.get_by_role("button", name="Ignore")).to_be_focused()
    [mark], [alert] = site.view.archive.marks(), site.view.current.alerts
    assert (mark.match, mark.end - mark.start) == (NAME, 2 * HOUR)

    healed = alert_on(NAME, END - 5 * HOUR, resolved=END - 4 * HOUR)
    site.view.current = replace(site.view.current, alerts=())
    site.view.past = (replace(alert, resolved=now(), ended_by="ignore"), healed)
    page.goto(f"{site.url}/series?name={NAME}")
    expect(page.locator(".ending .pill")).to_have_text(["ignored", "healed"])
    expect(page.locator(".ending").first).to_contain_text("by local user: “new mast”")
    expect(page.locator("series-plot .legend")).to_contain_text("ended, not healed")
    page.get_by_role("button", name="End now").press("Enter")
    expect(page.locator("#toast")).to_contain_text("is watched again")
    assert site.view.archive.marks()[0].end <= now()
