"""The report of a clustering, in a browser."""

import polars as pl
from playwright.sync_api import expect

import monitor
from tests.clustering.networks import offices, pumps, rooms


def opened(page, folder):
    page.goto((folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_an_odd_day_is_on_the_calendar_in_local_time(phone, tmp_path):
    frame = offices(0).with_columns(pl.col("room2/temperature") + 25 * (pl.int_range(pl.len()) // 24 == 8))
    frame.write_csv(tmp_path / "offices.csv")
    monitor.cluster(tmp_path / "offices.csv", records="periods", timezone="Asia/Tokyo", out=tmp_path)
    opened(phone, tmp_path)
    expect(phone.locator("main")).to_contain_text("From offices.csv")
    expect(phone.locator("#found")).to_have_text("280 found")
    expect(phone.locator(".lane")).to_have_count(5)
    phone.locator("#calendar .odd").click()
    expect(phone.locator("#list li")).to_contain_text(["room2 2026-03-10 temperature mean"])


def test_every_reading_can_be_found(page, tmp_path):
    found = monitor.cluster(pumps(0)[0], records="readings", out=tmp_path)
    opened(page, tmp_path)
    page.fill("#search", "2026-03-22 19:50")
    expect(page.locator("#list li")).to_have_text([f"{found.labels[-1]} 2026-03-22 19:50"])
    page.locator("[data-cluster='1']").click()
    expect(page.locator("#found")).to_have_text(f"{found.clusters[1].size:,} found")
    page.click("#more")
    expect(page.locator("#list li")).to_have_count(400)


def test_the_tree_shows_long_and_marked_up_names_as_text(phone, tmp_path):
    name = "<b>" + "far away " * 9 + "<!--<script>{}/{}"
    monitor.cluster(rooms("rhythm", 0, name=name)[0], records="stations", out=tmp_path)
    opened(phone, tmp_path)
    expect(phone.locator(".tree span[title]")).to_have_count(12)
    phone.fill("#search", "<script>11")
    expect(phone.locator("#list li")).to_contain_text(["<b>far away"])
