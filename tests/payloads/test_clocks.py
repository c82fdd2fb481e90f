"""When readings were taken: stamps, zones, wrong clocks, retained and untimed messages."""

import json
import random

import pytest

from connectors.core.times import DAY, HOUR, MINUTE, SECOND, iso
from connectors.payloads.parser import Parser
from connectors.payloads.settings import PayloadSettings
from connectors.payloads.tracking.device_clock import MAX_LEAD
from tests.mqtt.helpers import NOON


def local(when):
    return iso(when).removesuffix("Z")


class Device:
    def __init__(self, remembered=None, **settings):
        self.parser, self.sent = Parser(PayloadSettings(**settings), remembered or {}), 0
        self.remembered = {}

    def says(self, stamp, arrival, retained=False, value=None):
        """The time that its reading gets, or the reason why it gets none."""
        self.sent += 1
        payload = json.dumps({"time": stamp, "t": value or self.sent}).encode()
        self.parser.feed("d", payload, arrival, retained)
        got = self.parser.take("test")
        self.remembered |= got.cursors
        return int(got.readings.time[0]) if len(got.readings) else next(iter(got.rejected))


@pytest.mark.parametrize(
    "stamp",
    [NOON // 1000, NOON / 1000, NOON, NOON * 1000, NOON * 10**6, str(NOON), "1773144000.0", "2026-03-10T12:00:00Z",
     "2026-03-10 13:00:00+0100", "2026-03-10T07:00:00.000-05:00", "2026/03/10 12:00:00 UTC", "2026-03-10 12:00:00"],
)  # fmt: skip
def test_spellings_of_a_time(stamp):
    assert Device().says(stamp, NOON + 3 * SECOND) == NOON


@pytest.mark.parametrize("stamp", [None, "soon", "12:00:00", "2026-03-10", "2026-13-45T99:00:00", True, -1, 1e300, {}])
def test_what_is_no_time_gives_the_arrival(stamp):
    assert Device().says(stamp, NOON) == NOON


@pytest.mark.parametrize(
    ("skew", "told"), [(2 * HOUR, "2h ahead"), (-5 * HOUR, "5h behind"), (-7 * MINUTE, "7m behind")]
)
def test_a_zoneless_clock_is_overruled_and_reported_once(skew, told):
    device = Device()
    for when in range(NOON, NOON + HOUR, 5 * MINUTE):
        assert device.says(local(when + skew), when + 2 * SECOND) == when + 2 * SECOND
    assert len(device.parser.timer.notes) == 1 and told in device.parser.timer.notes[0]


def test_a_zoneless_device_faster_than_its_stamps_loses_nothing():
    device, arrivals = Device(), list(range(NOON, NOON + 5 * SECOND, 200))
    assert [device.says(local(when // SECOND * SECOND - 5 * HOUR), when) for when in arrivals] == arrivals


def test_a_zoneless_backlog_keeps_its_spacing_after_a_restart():
    before = Device()
    for when in (NOON, NOON + MINUTE):
        before.says(local(when + HOUR), when)
    after, back = Device(before.remembered), NOON + 62 * MINUTE
    queued = list(range(NOON + 2 * MINUTE, back, MINUTE))
    assert [after.says(local(when + HOUR), back) for when in queued] == queued
    assert after.says(local(back + HOUR), back + SECOND) in (back, back + SECOND)


@pytest.mark.parametrize("change", [HOUR, -HOUR])
def test_a_zoneless_clock_changes_with_the_seasons(change):
    device = Device()
    for i, when in enumerate(range(NOON, NOON + HOUR, 5 * MINUTE)):
        assert device.says(local(when + 2 * HOUR + change * (i > 5)), when) == when


def test_a_set_zone_reads_the_repeated_hour_by_the_arrival():
    first_pass = 1_792_888_200_000  # 2026-10-25T00:30Z
    device = Device(timezone="Europe/Berlin")
    assert device.says("2026-10-25T02:30:00", first_pass + SECOND) == first_pass
    assert device.says("2026-10-25T02:30:00", first_pass + HOUR + SECOND) == first_pass + HOUR


def test_history_in_a_burst_keeps_its_stamps():
    device, history = Device(), list(range(NOON - 30 * DAY, NOON, HOUR))
    assert [device.says(when, NOON + i * 200) for i, when in enumerate(history)] == history
    assert not device.parser.timer.notes


@pytest.mark.parametrize("delay", [10 * MINUTE, HOUR, DAY])
def test_a_delayed_feed_keeps_its_stamps(delay):
    device = Device()
    for when in range(NOON, NOON + HOUR, 10 * MINUTE):
        assert device.says(when - delay, when) == when - delay


def test_stray_impossible_stamps_are_left_for_the_store_to_refuse():
    device, stamps = Device(), [NOON, 3_818_448_000_000, 0, NOON + MINUTE]
    assert [device.says(iso(stamp), NOON) for stamp in stamps] == stamps


@pytest.mark.parametrize(
    ("skew", "may_be_history"),
    [(-NOON, False), (HOUR, False), (9 * MINUTE, False), (946_684_800_000 - NOON, True), (-5 * HOUR, True)],
)
def test_a_clock_that_stays_wrong_is_overruled_until_it_is_set(skew, may_be_history):
    device = Device()
    got = [device.says(iso(when + skew), when) for when in range(NOON, NOON + 3 * MINUTE, MINUTE)]
    assert got == [NOON + skew * may_be_history, NOON + MINUTE, NOON + 2 * MINUTE]
    assert len(device.parser.timer.notes) == 1
    assert device.says(iso(NOON + 3 * MINUTE), NOON + 3 * MINUTE + SECOND) == NOON + 3 * MINUTE


def test_tasmota_left_on_winter_time_is_not_taken_for_a_delayed_feed():
    parser, arrivals = Parser(PayloadSettings(timezone="Etc/GMT-2")), list(range(NOON, NOON + HOUR, 5 * MINUTE))
    for when in arrivals:
        parser.feed("tele/fan/SENSOR", json.dumps({"Time": local(when + HOUR), "t": 1}).encode(), when)
    assert parser.take("test").readings.time.tolist()[1:] == arrivals[1:]


def test_tasmota_before_it_has_the_time():
    device = Device()
    assert device.says("1970-01-01T00:00:09", NOON) == NOON
    assert device.says(local(NOON + MINUTE + HOUR), NOON + MINUTE) == NOON + MINUTE


def test_a_retained_message_is_never_fresh():
    assert Device().says(None, NOON, retained=True) == "retained"
    assert Device().says(local(NOON - DAY), NOON, retained=True) == "retained"
    assert Device().says(iso(NOON - DAY), NOON, retained=True) == NOON - DAY


def test_the_same_message_hours_later_is_one_observation():
    device = Device()
    assert device.says(iso(NOON), NOON, value=9) == NOON
    assert device.says(iso(NOON), NOON + 6 * HOUR, value=9) == "duplicate"


def test_untimed_messages_never_share_a_time_even_across_a_restart():
    before = Device()
    assert [before.says(None, NOON, value=9) for _ in range(3)] == [NOON, NOON + 1, NOON + 2]
    assert Device(before.remembered).says(None, NOON + 1) == NOON + 3


def test_untimed_messages_cannot_run_far_ahead_and_follow_a_host_clock_set_back():
    assert Device({"issued": str(NOON + MAX_LEAD)}).says(None, NOON) == "too_fast"
    assert Device({"issued": str(NOON + DAY)}).says(None, NOON) == NOON


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("dropped", [0, 20])
def test_an_untimed_backlog_is_spread_over_the_outage_if_it_fits_the_device_s_beat(seed, restart, dropped):
    rng, device = random.Random(seed), Device()
    sent = [NOON + at * MINUTE + rng.randrange(2 * SECOND) for at in range(100)]
    assert [device.says(None, when) for when in sent[:40]] == sent[:40]
    parser, back = Device(device.remembered).parser if restart else device.parser, sent[-1] + rng.randrange(MINUTE)
    for _ in sent[40 + dropped :]:
        parser.feed("d", b'{"t":1}', back)
    times = parser.take("test").readings.time
    assert times.min() >= back if dropped else abs(times - sent[40:]).max() < MINUTE


def test_a_burst_that_runs_a_little_into_the_future_keeps_its_stamps():
    device, stamps = Device(), list(range(NOON - MINUTE, NOON + 10 * MINUTE, SECOND))
    assert [device.says(stamp, NOON) for stamp in stamps] == stamps
