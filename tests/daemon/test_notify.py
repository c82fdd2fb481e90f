from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Event

from connectors.times import HOUR, MINUTE, iso, now
from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.daemon import pager as pager_module
from monitor.daemon.pager import Pager
from monitor.notify.notice import sensor_notice
from tests.daemon.alerting import active, alertmanager, notified
from tests.support.programs import free_port, grangerd, wait_for


def alert(series="weir/level", **changes):
    fired = now() // 1000 * 1000 - MINUTE
    plain = Alert(series, "dependency", fired, fired - MINUTE, None, 1.9, 1.5, "m", ("mill/level",), (), (), "High.")
    return replace(plain, **changes)


@contextmanager
def paging(*urls, **settings):
    config = Config(alertmanager={"urls": urls, "resend": "1s", **settings}, web={"url": "http://127.0.0.1:1/g"})
    pager = Pager(config)
    pager.start()
    try:
        yield pager
    finally:
        pager.stop(1)


def pushed_again(pager, times=3):
    pusher = pager.pushers[0]
    goal = pusher.succeeded + times
    wait_for(lambda: pusher.succeeded >= goal)


def test_every_instance_gets_the_explanation_and_the_link(tmp_path, receivers):
    name = 'a "b" <c>&{{d}}\n°'
    with (
        alertmanager(tmp_path, receivers()) as first,
        alertmanager(tmp_path, receivers()) as second,
        paging(first, second, labels={"site": "north"}) as pager,
    ):
        pager.page([alert(name)])
        for url in (first, second):
            [got] = wait_for(lambda url=url: active(url))
            own = {"alertname": "GrangerdAlert", "series": name, "kind": "dependency", "severity": "warning"}
            assert got["labels"] == own | {"site": "north"}
            said = got["annotations"]
            assert [said[key] for key in ("summary", "observed", "expected", "witnesses")] == [
                "High.", "1.9 m", "1.5 m", "mill/level",
            ]  # fmt: skip
            assert got["generatorURL"].startswith("http://127.0.0.1:1/g/series?name=a%20%22b%22")


def test_restarting_either_side_neither_resolves_nor_pages_again(tmp_path, receivers):
    hook, port, fault = receivers(), free_port(), alert()
    with ExitStack() as instance:
        url = instance.enter_context(alertmanager(tmp_path, hook, port))
        with paging(url) as pager:
            pager.page([fault])
            wait_for(lambda: notified(hook))
            pushed_again(pager)
            instance.close()
            wait_for(lambda: pager.pushers[0].trouble)
            instance.enter_context(alertmanager(tmp_path, hook, port))
            wait_for(lambda: active(url))
            pushed_again(pager)
        with paging(url) as pager:
            pager.page([fault])
            pushed_again(pager)
            assert active(url)[0]["startsAt"] == iso(fault.fired).replace("Z", ".000Z")
            pager.page([replace(fault, resolved=now())])
            wait_for(lambda: len(notified(hook)) > 1)
            pushed_again(pager)
    assert notified(hook) == [("firing", "weir/level"), ("resolved", "weir/level")]


def test_a_hung_instance_delays_no_other_and_is_tried_again(receivers):
    hung, sound, released = receivers(), receivers(), Event()
    hung.answer = lambda body: 200 if released.wait(60) else 500
    with paging(hung.url, sound.url, timeout="1s") as pager:
        pager.page([alert()])
        wait_for(lambda: sound.posts and "no answer within" in pager.pushers[0].trouble)
        assert not hung.posts
        released.set()
        wait_for(lambda: pager.pushers[0].succeeded and not pager.pushers[0].trouble)


def test_one_refused_alert_holds_back_no_other(receivers, caplog):
    strict = receivers()
    strict.answer = lambda body: 400 if any(one["labels"]["series"] == "s7" for one in body) else 200
    with paging(strict.url) as pager:
        pager.page([alert(f"s{i}") for i in range(300)])
        wait_for(lambda: pager.pushers[0].failed >= 2)
    assert {one["labels"]["series"] for post in strict.posts for one in post} == {f"s{i}" for i in range(300)} - {"s7"}
    assert max(map(len, strict.posts)) <= 256
    assert caplog.text.count("refused 1 alert") == 1


def test_the_end_of_an_earlier_alert_does_not_resolve_a_later_one(receivers):
    target, later = receivers(), alert()
    with paging(target.url) as pager:
        pager.page([later, replace(later, fired=later.fired - HOUR, resolved=later.fired - MINUTE)])
        [[sent], *_] = wait_for(lambda: target.posts)
    assert sent["startsAt"] == iso(later.fired)
    assert sent["endsAt"] > iso(now())


def test_times_ahead_of_the_clock_are_not_sent():
    sent = sensor_notice(alert(fired=9000, resolved=9500), "").as_json({}, now=5000, hold=HOUR)
    assert sent["startsAt"] == sent["endsAt"] == iso(5000)


def test_lasting_problems_page_once_and_resolve(tmp_path, receivers, monkeypatch):
    hook = receivers()
    with alertmanager(tmp_path, hook) as url, paging(url) as pager:
        pager.page_problems(["a hiccup"])
        monkeypatch.setattr(pager_module, "DEAF_SECONDS", 0)
        pager.page_problems(["the disk is full"])
        wait_for(lambda: hook.posts)
        assert "the disk is full" in hook.posts[0]["alerts"][0]["annotations"]["summary"]
        pager.page_problems([])
        wait_for(lambda: len(hook.posts) == 2)
    assert notified(hook, "GrangerdDeaf") == [("firing", None), ("resolved", None)]


def test_each_trial_alert_reaches_the_receiver(tmp_path, receivers):
    hook, config = receivers(), tmp_path / "grangerd.toml"
    with alertmanager(tmp_path, hook) as url:
        config.write_text(f'[alertmanager]\nurls = ["{url}"]')
        for count in (1, 2):
            result = grangerd("test-alert", "--config", config)
            assert (result.returncode, "routed to hook" in result.stdout) == (0, True), result
            wait_for(lambda count=count: notified(hook) == [("firing", "grangerd/test")] * count)


def test_a_trial_that_cannot_be_sent_says_so(tmp_path):
    config = tmp_path / "grangerd.toml"
    config.write_text(f'[alertmanager]\nurls = ["http://me:hunter2@127.0.0.1:{free_port()}"]')
    result = grangerd("test-alert", "--config", config)
    assert (result.returncode, "refused" in result.stdout) == (1, True)
    assert "hunter2" not in result.stdout + result.stderr
    config.write_text("")
    result = grangerd("test-alert", "--config", config)
    assert (result.returncode, "[alertmanager]" in result.stderr) == (2, True)
