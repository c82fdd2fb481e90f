"""From an alert's page to the alert ended, and through a restart, with a real daemon and a real browser."""

import json

from playwright.sync_api import expect

from tests.daemon.rig import FILE, Plant, Site
from tests.support.programs import wait_for


def test_an_alert_is_ignored_from_its_page_which_keeps_its_band_over_a_restart(phone, tmp_path):
    site = Site(tmp_path, FILE, top='timezone = "Europe/Berlin"')

    def old_band():
        """What was expected too long ago for the engine to remember."""
        start, end = (1000 * (plant.start + row) for row in (500, 600))
        return json.loads(site.get(f"/api/v1/trace?name=plant/s2&from={start}&to={end}"))["expected"]

    with Plant(history=2500, lies_from=2400).logging_to(tmp_path / "log.csv") as plant:
        with site.running():
            site.wait_until_watching(5)
            wait_for(lambda: "plant/s2" in site.firing())
            phone.goto(f"http://127.0.0.1:{site.port}/alerts")
            phone.get_by_role("link", name="plant/s2").first.tap()
            expect(phone.locator(".series .readout")).to_contain_text("expected")
            phone.get_by_role("button", name="Ignore").tap()
            phone.get_by_label("Note").fill("new probe")
            phone.get_by_role("button", name="Save").tap()
            wait_for(lambda: "plant/s2" not in site.firing())
        phone.evaluate("refresh()")
        expect(phone).to_have_title("Not answering · grangerd")
        with site.running():
            wait_for(lambda: site.metric("ready"))
            phone.evaluate("refresh()")
            expect(phone.locator(".ending")).to_contain_text("ignored")
            expect(phone.locator(".ending")).to_contain_text("by local user: “new probe”")
            expect(phone.locator(".caption")).to_contain_text("Europe/Berlin")
            assert len(old_band()) == 101 and None not in old_band()
