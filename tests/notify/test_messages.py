"""What a message says, and when it goes."""

from itertools import pairwise
from math import inf

import pytest

from connectors.core.times import HOUR
from monitor.outputs.notify.destination import NotifierContext
from monitor.outputs.notify.message import compose
from monitor.outputs.notify.notice import sensor_notice
from monitor.outputs.notify.pacing import Pacing, SendTimer
from tests.notify.rig import alert, ended

CONTEXT = NotifierContext(pages="https://g.example.org", timezone="Europe/Berlin", number=1)
PACING = Pacing(gather=5)


def message(*alerts, max_length=10_000):
    return compose([sensor_notice(one) for one in alerts], CONTEXT, max_length)


@pytest.mark.parametrize(
    ("by", "title", "words"),
    [
        ("", "Resolved", "back to normal"),
        ("ignore", "Closed", "may still be faulty"),
        ("accept", "Closed", "new normal"),
        ("visit", "Closed", "a visit"),
    ],
)
def test_an_end_says_why_in_local_time_and_gives_no_old_figure(by, title, words):
    said = message(alert(fired=0, resolved=HOUR, ended_by=by))
    assert said.title.startswith(title) and words in said.body
    assert "1970-01-01 01:00" in said.body and "High." not in said.body


def test_a_sentence_gives_its_times_in_the_configured_zone():
    assert "since 2026-12-29 13:00 CET:" in message(alert(summary="High since 2026-12-29T12:00:00Z: look.")).body


def test_a_graver_alert_and_the_one_it_replaces_are_one_piece_of_news():
    said = message(ended(alert(), "superseded"), alert(kind="stuck", summary="Stuck."))
    assert (said.title, said.change) == ("Firing: weir/level (stuck)", "firing")
    assert said.body.startswith("Stuck.") and "a graver alert replaced" in said.body


def test_a_storm_is_shortened_to_fit_the_service_and_keeps_its_link():
    said = message(*(alert(f"station{i}/level", summary="A sentence. " * 15) for i in range(300)), max_length=1024)
    assert len(said.title + said.body) <= 1024 and said.body.endswith("/alerts")


def test_a_name_cannot_call_a_whole_chat_room():
    said = message(alert("@everyone <!channel>", summary="@here <@U1> pump@north"))
    assert not any(call in said.title + said.body for call in ("@everyone", "<!", "@here", "<@"))
    assert "pump@north" in said.body


def sending_times(changes):
    timer, sent = SendTimer(), []
    for change in [*changes, inf]:
        if (due := timer.due(PACING)) < change:
            timer.began(due)
            timer.succeeded(due)
            sent.append(due)
        timer.changed(change)
    return sent


def test_a_lone_change_goes_soon_and_a_burst_together():
    assert sending_times([0, 10_000]) == [5, 10_005]
    assert sending_times(range(25)) == [29]


def test_a_lasting_storm_slows_to_a_message_every_five_minutes_and_is_then_forgotten():
    *storm, later = sending_times([*range(3600), 10_000])
    gaps = [second - first for first, second in pairwise(storm)]
    assert (storm[0], max(gaps), gaps[-1], later) == (30, 300, 300, 10_005)
    assert len(storm) < 20


def test_retries_slow_down_to_one_a_minute():
    timer, pauses = SendTimer(), []
    for _ in range(6):
        timer.failed(0, PACING)
        timer.changed(1)
        pauses.append(timer.due(PACING))
    assert pauses == [5, 10, 20, 40, 60, 60]
