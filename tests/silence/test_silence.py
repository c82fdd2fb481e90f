"""When a quiet series is an alert, and when it is not."""

from types import SimpleNamespace

import numpy as np
import pytest

from connectors.core.readings import Catalogue, Readings
from connectors.core.series import Series
from connectors.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.alerts.silence.monitor import SilenceMonitor, SilenceState
from tests.support.stores import NOW, readings


class Known:
    """Series with no settings and no marks."""

    marks = ()

    def __init__(self):
        self.catalogue = Catalogue()

    def own(self, i):
        return SimpleNamespace(silent_after=None, on_change=None)

    def ignored_until(self, time):
        return np.full(len(self.catalogue.series), -np.inf)


class Site:
    """A monitor that is driven as the daemon drives it. Times count from NOW."""

    def __init__(self, seed=0):
        self.known, self.rng = Known(), np.random.default_rng(seed)
        self.monitor = SilenceMonitor(self.known, SilenceState())
        self.now, self.changes, self.last = 0, [], {}

    def tick(self, values=None, said=None, skew=0):
        now = NOW + self.now
        self.monitor.set_online(said or {})
        if values:
            self.last |= values
            given = readings(*((name, now + skew, value) for name, value in values.items()))
            self.changes += self.monitor.hear(self.known.catalogue.adopt(given), now)
        self.changes += self.monitor.check(now)

    def report(self, *names, **options):
        self.tick({name: self.rng.normal(20, 1) for name in names}, **options)

    def run(self, duration, every, *names):
        for _ in range(duration // every):
            self.now += every
            self.report(*names)

    def told(self):
        """Each alert as it last stood: its name, and the minutes at which it fired and resolved."""
        minute = lambda time: time and (time - NOW) // MINUTE  # noqa: E731
        return [
            (one.series, minute(one.fired), minute(one.resolved)) for one in {a.key: a for a in self.changes}.values()
        ]


@pytest.fixture(params=range(3))
def site(request):
    return Site(request.param)


ZIGBEE = [f"z2m/{room}/t" for room in ("hall", "loft", "shed")]


@pytest.mark.parametrize("every", [10 * SECOND, 10 * MINUTE])
def test_a_dead_gateway_is_one_alert_after_a_minute_whatever_its_devices_say(site, every):
    site.tick({"z2m/door/contact": 1.0}, {name.rpartition("/")[0]: True for name in ZIGBEE} | {"z2m/*": True})
    site.run(2 * HOUR, every, *ZIGBEE, "other/t")
    site.tick(said={"z2m/*": False})
    site.run(5 * HOUR, 10 * SECOND, "other/t")
    assert site.told() == [("z2m/*", 121, None)]
    assert len(site.changes[0].members) == 4 and "z2m went offline" in site.changes[0].summary
    site.tick({name: site.last[name] for name in ZIGBEE}, {"z2m/*": True})
    site.run(3 * HOUR, every, *ZIGBEE[1:], "other/t")
    assert [one[::2] for one in site.told()] == [("z2m/*", 420), (ZIGBEE[0], None)]


def test_a_will_that_comes_after_the_fastest_series_has_been_missed_joins_its_alert(site):
    for _ in range(10):
        site.report("pump/slow", said={"pump": True})
        site.run(5 * MINUTE, 2 * SECOND, "pump/fast")
    site.run(90 * SECOND, SECOND)
    site.tick(said={"pump": False})
    site.run(2 * HOUR, 10 * SECOND)
    assert site.told() == [("pump/fast", 50, None)]
    assert set(site.monitor.open_alerts[0].members) == {"pump/fast", "pump/slow"}


def test_devices_that_go_offline_within_a_minute_are_one_alert(site):
    names = [f"tele/plug{k}/w" for k in range(5)]
    site.run(HOUR, 5 * MINUTE, *names)
    for name in names:
        site.tick(said={name.removesuffix("/w"): False})
        site.run(10 * SECOND, SECOND)
    site.run(2 * HOUR, 10 * SECOND)
    assert site.told() == [("tele/*", 61, None)]


@pytest.mark.parametrize(
    ("readings_a_wake", "says_online", "retained"), [(1, True, False), (1, False, False), (12, True, True)]
)
@pytest.mark.parametrize("beat", [3 * MINUTE, 15 * MINUTE, 12 * HOUR])
def test_a_sleeper_is_no_alert_while_it_keeps_its_beat(site, beat, readings_a_wake, says_online, retained):
    if retained:
        site.tick(said={"node": False})
        site.run(2 * MINUTE, MINUTE)
    for _ in range(20):
        site.tick(said={"node": True} if says_online else {})
        site.run(readings_a_wake * 5 * SECOND, 5 * SECOND, "node/t")
        site.tick(said={"node": False})
        site.run(beat, beat // 15)
    assert site.told() == []
    site.run(10 * beat, beat // 15)
    assert [name for name, *_ in site.told()] == ["node/t"]


@pytest.mark.parametrize("says_online", [True, False])
@pytest.mark.parametrize("beat", [3 * MINUTE, HOUR, DAY])
def test_a_new_sleeper_that_reports_often_while_awake_is_no_alert(site, beat, says_online):
    for _ in range(8):
        site.tick(said={"node": True} if says_online else {})
        site.run(MINUTE, 5 * SECOND, "node/t")
        site.tick(said={"node": False})
        site.run(beat, beat // 15)
    assert site.told() == []


@pytest.mark.parametrize(("lived", "fired"), [(2, 26 * 60 + 2), (10, 11)])
def test_a_new_device_that_dies_is_taken_for_a_sleeper_only_if_it_woke_briefly(site, lived, fired):
    site.run(lived * MINUTE, 5 * SECOND, "node/t")
    site.tick(said={"node": False})
    site.run(30 * HOUR, 10 * MINUTE)
    assert site.told() == [("node/t", fired, None)]


@pytest.mark.parametrize("word", [False, None], ids=["offline", "asleep"])
@pytest.mark.parametrize(("wake", "sleep"), [(1, 15), (1, 180), (20, 5), (20, 180)])
def test_a_long_first_wake_alerts_once_and_only_if_the_device_does_not_say_that_it_sleeps(wake, sleep, word):
    site = Site()
    for minutes in [20] + [wake] * 6:
        site.tick(said={"node": True})
        site.run(minutes * MINUTE, 10 * SECOND, "node/t")
        site.tick(said={"node": word})
        site.run(sleep * MINUTE, MINUTE)
    assert site.told() == ([] if word is None else [("node/t", 21, 20 + sleep)])
    site.run(30 * HOUR, 10 * MINUTE)
    assert site.monitor.open_alerts


def test_a_device_that_has_run_for_days_is_no_sleeper_when_it_fails_twice(site):
    for awake in (2 * DAY, 5 * MINUTE):
        site.tick(said={"plug": True})
        site.run(awake, 5 * MINUTE, "plug/w")
        site.tick(said={"plug": False})
        site.run(10 * HOUR, 10 * MINUTE)
    assert [fired for _, fired, _ in site.told()] == [2881, 3486]


def test_a_queue_that_arrives_at_one_instant_does_not_change_a_rhythm(site):
    site.run(HOUR, MINUTE, "t")
    site.run(500, 1, "t")
    site.run(HOUR, MINUTE, "t")
    assert site.told() == []


def test_a_reconnection_raises_nothing_and_does_not_excuse_a_death(site):
    site.tick(said={"plug": True})
    for _ in range(5):
        site.run(HOUR, 5 * MINUTE, "plug/w")
        site.tick(said={"plug": False})
        site.run(5 * SECOND, SECOND)
        site.tick(said={"plug": True})
    site.run(10 * SECOND, SECOND)
    assert site.told() == []
    site.tick(said={"plug": False})
    site.run(10 * MINUTE, 10 * SECOND)
    for up in (True, False, True):  # it sends no reading
        site.tick(said={"plug": up})
        site.run(5 * MINUTE, 10 * SECOND)
    assert site.told() == [("plug/w", 301, None)]


def test_offline_from_something_that_only_shares_a_prefix_is_disproved_by_readings(site):
    for minute in range(60):
        site.report("home/slow/t", said={"home": False} if minute == 30 else {})
        site.run(MINUTE, 20 * SECOND, "home/fast/t")
    assert site.told() == []


def test_replays_from_a_cache_neither_clear_nor_put_off_an_alert(site):
    site.run(5 * HOUR, 10 * MINUTE, *ZIGBEE)
    for _ in range(2):
        site.run(HOUR, 10 * MINUTE, *ZIGBEE[1:])
        for _ in range(2):
            site.tick(dict(site.last), {"z2m/*": True})
            site.now += 30 * SECOND
    site.run(DAY, 10 * MINUTE, *ZIGBEE[1:])
    site.tick(dict(site.last))
    assert site.told() == [(ZIGBEE[0], 380, None)]
    site.run(10 * MINUTE, 10 * MINUTE, *ZIGBEE)
    assert site.told()[0][2] == site.now // MINUTE


def test_a_constant_series_is_back_once_it_keeps_reporting(site):
    for minute in [*range(30), 100, 101, 102]:
        site.now = minute * MINUTE
        site.tick()
        site.tick({"battery": 100.0})
    assert site.told() == [("battery", 37, 102)]


@pytest.mark.parametrize(
    "skew",
    [
        pytest.param(lambda now: 14 * MINUTE * (now == 30 * MINUTE), id="one ahead"),
        pytest.param(lambda now: 14 * MINUTE, id="always ahead"),
        pytest.param(lambda now: -5 * HOUR * (now > 30 * MINUTE), id="set back"),
        pytest.param(lambda now: min(30 * MINUTE - now, 0), id="stopped"),
        pytest.param(lambda now: -now, id="never ran"),
    ],
)
def test_a_wrong_clock_is_no_silence_and_hides_none(site, skew):
    for site.now in range(0, HOUR + 1, 10 * SECOND):
        site.report("t", skew=skew(site.now))
    assert site.told() == [] and site.monitor.timings.skew[0] == -skew(HOUR)
    site.run(10 * MINUTE, 10 * SECOND)
    assert site.told() == [("t", 61, None)]


def test_a_late_logger_is_not_silent_when_its_readings_are_read_back_after_a_crash(site):
    for site.now in range(0, HOUR, MINUTE):
        site.report("prompt")
        site.report("late", skew=-5 * HOUR)
    stored = [
        (name, NOW + time + skew, site.rng.normal())
        for name, skew in (("late", -5 * HOUR), ("prompt", 0))
        for time in range(HOUR, 2 * HOUR, MINUTE)
    ]
    site.changes += site.monitor.hear(site.known.catalogue.adopt(readings(*stored)), None)
    site.now = 2 * HOUR
    site.monitor.resume(NOW + site.now)
    site.run(HOUR, MINUTE, "prompt")
    assert site.told() == [("late", 128, None)]


def test_stored_readings_that_end_early_are_a_silence_only_if_no_more_come(site):
    stored = [
        (name, NOW + time + skew, site.rng.normal())
        for name, skew in (("dead", -9 * HOUR), ("late", -5 * HOUR), ("prompt", 0))
        for time in range(-HOUR, 0, MINUTE)
    ]
    site.monitor.may_be_late_from = NOW - DAY
    site.changes += site.monitor.hear(site.known.catalogue.adopt(readings(*stored)), None)
    site.monitor.resume(NOW)
    for site.now in range(0, HOUR, MINUTE):
        site.report("prompt")
        site.report("late", skew=-5 * HOUR)
    assert site.told() == [("dead", 8, None)]


def history(series, time, value):
    site = Site()
    given = Readings((series,), np.zeros(len(time), np.int32), NOW + time, value.astype(float))
    site.changes += site.monitor.hear(site.known.catalogue.adopt(given), None)
    site.now = int(time[-1])
    return site


def home(rng):
    """Four weeks of a home's sensors, polled every minute. Nobody is there in the third."""
    minute = np.arange(28 * 1440)
    sun = np.sin(2 * np.pi * (minute / 1440 + rng.random()))
    present = minute // (7 * 1440) != 2
    events = lambda rate: (rng.random(len(minute)) < rate) & present  # noqa: E731
    lasting = lambda starts, length: np.convolve(starts, np.ones(length))[: len(minute)] > 0  # noqa: E731
    noise = lambda size: rng.normal(0, size, len(minute))  # noqa: E731
    washing = lasting(events(1 / 3000), 90) * (800 + noise(200))
    return minute * MINUTE, {
        Series("temperature"): (20 + 2 * sun * present + noise(0.02)).round(1),
        Series("humidity"): (50 + 5 * sun + noise(0.2)).round(),
        Series("light"): (np.maximum(sun, 0) * (9000 + noise(500))).round(),
        Series("washer"): washing.round(1),
        Series("energy"): (washing.cumsum() / 60_000).round(2),
        Series("door", kind="binary"): lasting(events(0.01) & (sun > 0), 1),
        Series("motion", kind="binary"): lasting(events(0.2) & (sun > 0), 2),
    }


@pytest.mark.parametrize("seed", range(10))
def test_sensors_that_report_only_changes_are_not_silent_while_they_rest(seed):
    time, sensors = home(np.random.default_rng(seed))
    for series, value in sensors.items():
        changed = np.append(True, value[1:] != value[:-1])
        site = history(series, time[changed], value[changed])
        assert site.told() == [], series.name
        site.run(400 * DAY, 10 * DAY)
        assert len(site.told()) == 1, series.name


@pytest.mark.parametrize("seed", range(3))
def test_the_same_sensors_polled_are_silent_after_eight_beats(seed):
    time, sensors = home(np.random.default_rng(seed))
    for series, value in sensors.items():
        site = history(series, time, value)
        site.run(9 * MINUTE, MINUTE)
        assert len(site.told()) == 1, series.name


def test_a_stray_first_time_does_not_keep_a_rhythm_from_being_learned():
    time = np.append(-30 * 365 * DAY, np.arange(500) * MINUTE)
    site = history(Series("t"), time, np.random.default_rng(0).normal(size=501))
    site.run(HOUR, MINUTE)
    assert site.told() == [("t", 507, None)]


def test_a_meter_that_counted_on_through_an_outage_is_not_taken_for_one_that_rests():
    minute = np.r_[0:300, 400:700]
    site = history(Series("meter"), minute * MINUTE, np.random.default_rng(0).uniform(1, 2, 700).cumsum()[minute])
    site.run(HOUR, MINUTE)
    assert site.told() == [("meter", 307, 400), ("meter", 707, None)]
