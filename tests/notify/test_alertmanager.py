from contextlib import ExitStack
from dataclasses import replace
from threading import Event

from connectors.core.times import HOUR, MINUTE, iso, now
from monitor.daemon.alerting import notifier
from monitor.outputs.page_paths import alert_path
from tests.daemon.alerting import active, alertmanager, notified
from tests.notify.rig import alert, alerting, ended
from tests.support.programs import free_port, grangerd, wait_for


def paging(folder, *urls, **settings):
    return alerting(folder, alertmanager={"urls": urls, "resend": "1s", **settings})


def pushed_again(daemon, times=3):
    sender = daemon.sender
    goal = sender.succeeded + times
    wait_for(lambda: sender.succeeded >= goal)


def test_every_instance_gets_the_explanation_and_the_link(tmp_path, receivers):
    name = 'a "b" <c>&{{d}}\n°'
    with (
        alertmanager(tmp_path, receivers()) as first,
        alertmanager(tmp_path, receivers()) as second,
        paging(tmp_path, first, second, labels={"site": "north"}) as daemon,
    ):
        daemon.step(fault := alert(name))
        for url in (first, second):
            [got] = wait_for(lambda url=url: active(url))
            own = {"alertname": "GrangerdAlert", "series": name, "kind": "dependency", "severity": "warning"}
            assert got["labels"] == own | {"site": "north"}
            said = got["annotations"]
            assert [said[key] for key in ("summary", "observed", "expected", "witnesses")] == [
                "High.", "1.9 m", "1.5 m", "mill/level",
            ]  # fmt: skip
            assert got["generatorURL"] == "http://127.0.0.1:1/g" + alert_path(fault)


def test_restarting_either_side_neither_resolves_nor_pages_again(tmp_path, receivers):
    hook, port, fault = receivers(), free_port(), alert()
    with ExitStack() as instance:
        url = instance.enter_context(alertmanager(tmp_path, hook, port))
        with paging(tmp_path, url) as daemon:
            daemon.step(fault)
            wait_for(lambda: notified(hook))
            pushed_again(daemon)
            instance.close()
            wait_for(lambda: daemon.sender.trouble)
            instance.enter_context(alertmanager(tmp_path, hook, port))
            wait_for(lambda: active(url))
            pushed_again(daemon)
        with paging(tmp_path, url) as daemon:
            pushed_again(daemon)
            assert active(url)[0]["startsAt"] == iso(fault.fired).replace("Z", ".000Z")
            daemon.step(ended(fault, "accept"))
            wait_for(lambda: len(notified(hook)) > 1)
            pushed_again(daemon)
    assert notified(hook) == [("firing", "weir/level"), ("resolved", "weir/level")]
    assert hook.posts[-1]["alerts"][0]["annotations"]["ended_by"] == "accept"


def test_a_hung_instance_delays_no_other_and_is_tried_again(tmp_path, receivers):
    hung, sound, released = receivers(), receivers(), Event()
    hung.answer = lambda body: 200 if released.wait(60) else 500
    with paging(tmp_path, hung.url, sound.url, timeout="1s") as daemon:
        daemon.step(alert())
        wait_for(lambda: sound.posts and "no answer within" in daemon.sender.trouble)
        assert not hung.posts
        released.set()
        wait_for(lambda: daemon.sender.succeeded and not daemon.sender.trouble)


def test_one_refused_alert_holds_back_no_other(tmp_path, receivers, caplog):
    strict = receivers()
    strict.answer = lambda body: 400 if any(one["labels"]["series"] == "s7" for one in body) else 200
    with paging(tmp_path, strict.url) as daemon:
        daemon.step(*[alert(f"s{i}") for i in range(300)])
        wait_for(lambda: daemon.sender.failed >= 2)
    assert {one["labels"]["series"] for post in strict.posts for one in post} == {f"s{i}" for i in range(300)} - {"s7"}
    assert max(map(len, strict.posts)) <= 256
    assert caplog.text.count("refused 1 alert") == 1


def test_the_end_of_an_earlier_alert_does_not_resolve_a_later_one(tmp_path, receivers):
    target, later = receivers(), alert()
    with paging(tmp_path, target.url) as daemon:
        daemon.step(earlier := replace(later, fired=later.fired - HOUR))
        daemon.step(later, replace(earlier, resolved=later.fired - MINUTE))
        pushed_again(daemon, 2)
    [sent] = target.posts[-1]
    assert sent["startsAt"] == iso(later.fired)
    assert sent["endsAt"] > iso(now())


def test_times_ahead_of_the_clock_are_not_sent(tmp_path, receivers):
    target, ahead = receivers(), alert(fired=now() + HOUR)
    with paging(tmp_path, target.url) as daemon:
        daemon.step(ahead)
        daemon.step(replace(ahead, resolved=ahead.fired + MINUTE))
    [sent] = target.posts[-1]
    assert sent["startsAt"] == sent["endsAt"] < iso(now() + MINUTE)


def test_new_figures_wait_for_the_next_resend(tmp_path, receivers):
    target, fault = receivers(), alert()
    with paging(tmp_path, target.url, resend="10m") as daemon:
        daemon.step(fault)
        wait_for(lambda: daemon.sender.succeeded)
        for step in range(200):
            daemon.step(replace(fault, observed=step, summary=f"It reads {step}."))
    assert len(target.posts) <= 3  # the start, the firing and the stop
    assert target.posts[-1][0]["annotations"]["summary"] == "It reads 199."


def test_lasting_problems_page_once_and_resolve(tmp_path, receivers, monkeypatch):
    hook = receivers()
    with alertmanager(tmp_path, hook) as url, paging(tmp_path, url) as daemon:
        daemon.notifier.report_problems(["a hiccup"])
        monkeypatch.setattr(notifier, "DEAF_SECONDS", 0)
        daemon.notifier.report_problems(["the disk is full"])
        wait_for(lambda: hook.posts)
        assert "the disk is full" in hook.posts[0]["alerts"][0]["annotations"]["summary"]
        daemon.notifier.report_problems([])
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
