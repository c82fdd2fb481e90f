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


def hear(parser, messages, at_once=1):
    """The times that these (arrival, topic) get, and the cursors."""
    times, cursors = [], {}
    for start in range(0, len(messages), at_once):
        for arrival, topic in messages[start : start + at_once]:
            parser.backlog.saw(arrival)
            parser.feed(topic, b"1", arrival)
        got = parser.take("test")
        times, cursors = times + got.readings.time.tolist(), cursors | got.cursors
    return times, cursors


def outage(sent, at_once, kept=None):
    """The daemon is away for the second hour. Returns what was queued, the times that it got, and the parser."""
    before = [one for one in sorted(sent) if one[0] < NOON + HOUR]
    queued = [one for one in sorted(sent) if NOON + HOUR <= one[0] < NOON + 2 * HOUR][:kept]
    times, cursors = hear(Parser(PayloadSettings()), before)
    assert times == [time for time, _ in before]
    parser, back = Parser(PayloadSettings(), cursors), NOON + 2 * HOUR
    parser.backlog.expect(back)
    return queued, hear(parser, [(back + at, topic) for at, (_, topic) in enumerate(queued)], at_once)[0], parser


def steady(rng, topic, beat):
    return [(time + rng.randrange(beat // 30), topic) for time in range(NOON + rng.randrange(beat), NOON + DAY, beat)]


def on_change(rng, topic):
    return [(time, topic) for time in rng.sample(range(NOON, NOON + 2 * HOUR), 60)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kept", [None, 100], ids=["whole", "queue overflowed"])
@pytest.mark.parametrize("at_once", [20, 5000])
def test_untimed_messages_from_the_queue_get_about_the_times_at_which_they_were_sent(seed, kept, at_once):
    rng = random.Random(seed)
    sent = [*steady(rng, "a", MINUTE), *steady(rng, "b", MINUTE), *steady(rng, "slow", 10 * MINUTE)]
    lossy = [one for one in steady(rng, "lossy", MINUTE) if rng.random() < 0.8]
    queued, times, parser = outage([*sent, *lossy, *on_change(rng, "door")], at_once, kept)
    for time, (true, topic) in zip(times, queued, strict=True):
        assert abs(time - true) < (10 * SECOND if topic in "ab" else 3 * MINUTE), topic
    assert len({(time, topic) for time, (_, topic) in zip(times, queued, strict=True)}) == len(queued)
    assert hear(parser, [(live := NOON + 2 * HOUR + 10 * SECOND, "a")])[0] == [live]


@pytest.mark.parametrize("known", [True, False], ids=["its start is known", "the queue is whole"])
def test_what_was_queued_after_a_power_cut_is_not_dated_before_it(known):
    _, cursors = hear(Parser(PayloadSettings()), [(NOON + at * MINUTE, "a") for at in range(10)])
    parser, back = Parser(PayloadSettings(), cursors), NOON + 5 * HOUR
    parser.backlog.expect(back, (back - 3 * MINUTE) * known)
    parser.backlog.whole = not known
    assert hear(parser, [(back, "a")] * 3, 3)[0] == pytest.approx([back - n * MINUTE for n in (3, 2, 1)], abs=5)


def test_a_queue_with_no_steady_device_in_it_keeps_its_order_and_is_counted():
    queued, times, parser = outage(on_change(random.Random(0), "door"), 20)
    assert times == sorted(set(times)) and times[0] >= NOON + 2 * HOUR and parser.backlog.undated == len(queued)


def test_a_burst_that_runs_a_little_into_the_future_keeps_its_stamps():
    device, stamps = Device(), list(range(NOON - MINUTE, NOON + 10 * MINUTE, SECOND))
    assert [device.says(stamp, NOON) for stamp in stamps] == stamps
