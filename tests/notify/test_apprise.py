import logging
import os
from dataclasses import replace
from io import StringIO
from threading import Event

import pytest

from connectors.core.times import HOUR, MINUTE, now
from monitor.daemon.alerting import notifier
from monitor.outputs.notify import pacing
from monitor.outputs.notify.deliveries import FILE
from monitor.outputs.page_paths import alert_path
from monitor.store.reader import StoreReader
from tests.notify.rig import alert, alerting, ended
from tests.support.certificates import self_signed
from tests.support.programs import free_port, grangerd, wait_for

SOURCE = '[[file]]\npath = "log.csv"\n'


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_RETRY", 0.05)


def url_of(hook):
    return hook.url.replace("http", "json")


def notify(*urls, group_wait="1ms"):
    return {"notify": [{"url": url, "group_wait": group_wait} for url in urls]}


def titles(hook):
    return [post["title"] for post in hook.posts]


def test_a_webhook_and_a_mailbox_each_get_the_firing_and_the_end_once(tmp_path, receivers, smtp):
    hook, fault = receivers(), alert()
    with alerting(tmp_path, **notify(url_of(hook), smtp.url())) as daemon:
        daemon.step(fault)
        wait_for(lambda: hook.posts and smtp.mail)
        for step in range(50):
            daemon.step(replace(fault, observed=step, summary=f"It reads {step}."))
        daemon.step(ended(fault))
    expected = ["Firing: weir/level (dependency)", "Resolved: weir/level (dependency)"]
    assert titles(hook) == [mail["Subject"] for mail in smtp.mail] == expected
    assert [post["type"] for post in hook.posts] == ["warning", "success"]
    assert hook.posts[0]["message"] == f"High.\n\nhttp://127.0.0.1:1/g{alert_path(fault)}"
    assert "back to normal" in smtp.mail[1].get_body(["plain"]).get_content()


def test_new_figures_reach_the_pages_at_once_and_the_store_now_and_then(tmp_path):
    fault, stored = alert(), StoreReader(tmp_path / "state").alerts
    with alerting(tmp_path) as daemon:
        assert daemon.step(fault)
        assert not daemon.step(second := replace(fault, observed=2.0, summary="Higher."))
        assert (daemon.log.firing, stored()) == ((second,), [fault])
        daemon.step(third := replace(fault, observed=3.0), at=now() + HOUR)
        assert stored() == [third]
        daemon.step(last := replace(fault, observed=4.0), at=now() + HOUR)
        assert stored() == [third]
    assert stored() == [last]


def test_restarts_and_reloads_repeat_nothing(tmp_path, receivers):
    hook, fault = receivers(), alert()
    for alerts in ([fault], [], [ended(fault)], []):
        with alerting(tmp_path, **notify(url_of(hook))) as daemon:
            daemon.step(*alerts)
            daemon.configure(**notify(url_of(hook)))
    assert [title.split(":")[0] for title in titles(hook)] == ["Firing", "Resolved"]


def test_a_reload_in_the_middle_of_a_message_does_not_repeat_it(tmp_path, receivers):
    hook, arrived, released = receivers(), Event(), Event()
    hook.answer = lambda body: arrived.set() or (released.wait(60) and 200)
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(alert())
        assert arrived.wait(60)
        daemon.configure(**notify(url_of(hook)))
        released.set()
    assert len(hook.posts) == 1


def test_a_failing_service_shows_in_health_is_retried_and_delays_no_other(tmp_path, receivers):
    failing, sound = receivers(), receivers()
    failing.answer = lambda body: 503
    with alerting(tmp_path, **notify(url_of(failing), url_of(sound))) as daemon:
        daemon.step(alert())
        wait_for(lambda: sound.posts and daemon.sender.failed >= 2)
        assert list(daemon.notifier.problems()) == ["notify 1 (JSON) does not take the alerts: it answered HTTP 503"]
        failing.answer = lambda body: 200
        wait_for(lambda: not list(daemon.notifier.problems()))
    assert len(failing.posts) == len(sound.posts) == 1


@pytest.mark.parametrize("mended_url", ["", "/other"])
def test_what_could_not_be_sent_goes_out_after_a_restart(tmp_path, receivers, mended_url):
    hook, lasting, brief = receivers(), alert("lasting"), alert("brief", summary="Brief was high.")
    hook.answer = lambda body: 401
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(lasting, brief)
        daemon.step(ended(brief))
        wait_for(lambda: daemon.sender.failed)
    hook.answer = lambda body: 200
    with alerting(tmp_path, **notify(url_of(hook) + mended_url)):
        [post] = wait_for(lambda: hook.posts)
    assert titles(hook) == ["Alerts: 1 firing, 1 resolved"]
    assert "It said: Brief was high." in post["message"]


def test_a_crash_between_the_store_and_the_notifier_loses_nothing(tmp_path, receivers):
    hook, old = receivers(), alert("old")
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(old)
        wait_for(lambda: hook.posts)
        daemon.store.save_engine(None, [ended(old), alert("new")])
    with alerting(tmp_path, **notify(url_of(hook))):
        pass
    assert titles(hook)[1:] == ["Alerts: 1 firing, 1 resolved"]


def test_a_damaged_record_of_deliveries_pages_again_rather_than_never(tmp_path, receivers):
    hook = receivers()
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(alert())
    (tmp_path / "state" / FILE).write_bytes(b'{"a": [[\xff')
    with alerting(tmp_path, **notify(url_of(hook))):
        pass
    assert len(hook.posts) == 2


def test_a_storm_is_one_message_that_puts_the_leak_first(tmp_path, receivers):
    hook = receivers()
    with alerting(tmp_path, **notify(url_of(hook), group_wait="5m")) as daemon:
        for burst in range(10):
            daemon.step(*(alert(f"s{burst}/{i}") for i in range(50)))
        daemon.step(alert("cellar/leak", kind="limit", summary="The cellar is wet."))
    assert titles(hook) == ["Alerts: 501 firing"]
    assert hook.posts[0]["message"].startswith("The cellar is wet.")
    assert hook.posts[0]["message"].endswith("and 391 more.\n\nhttp://127.0.0.1:1/g/alerts")


def test_a_live_alert_that_is_over_within_one_round_pages_and_history_does_not(tmp_path, receivers):
    hook = receivers()
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(alert("history", fired=now() - HOUR, resolved=now() - 50 * MINUTE))
        daemon.step(ended(alert("cellar/leak", kind="limit", fired=now(), summary="Wet.")))
    assert titles(hook) == ["Resolved: cellar/leak (limit)"]
    assert "It said: Wet." in hook.posts[0]["message"]


def test_an_alert_on_a_series_that_is_no_longer_watched_has_not_healed(tmp_path, receivers):
    hook = receivers()
    with alerting(tmp_path, **notify(url_of(hook))) as daemon:
        daemon.step(alert())
        daemon.log.update([], [], [], now())
    assert titles(hook)[-1].startswith("Closed") and "no longer watched" in hook.posts[-1]["message"]


@pytest.mark.parametrize("joint", [",", "&cc=", "&bcc="])
def test_a_recipient_who_was_not_reached_gets_it_later_and_no_other_twice(tmp_path, smtp, joint):
    smtp.unknown, tables = {"away@example.org"}, notify(smtp.url(f"ops@example.org{joint}away@example.org"))
    with alerting(tmp_path, **tables) as daemon:
        daemon.step(alert())
        [problem] = wait_for(lambda: smtp.mail and list(daemon.notifier.problems()))
    smtp.unknown = set()
    with alerting(tmp_path, **tables):
        pass
    assert problem.startswith("notify 1 (E-Mail), recipient 2 does not take the alerts")
    assert [mail["To"] for mail in smtp.mail] == ["ops@example.org", "away@example.org"]


def test_each_topic_of_a_push_service_is_tried_until_it_has_the_message(tmp_path, receivers):
    hook, refusals = receivers(), iter([503] * 4)
    hook.answer = lambda body: next(refusals, 200) if body["topic"] == "night" else 200
    with alerting(tmp_path, **notify(f"ntfy://127.0.0.1:{hook.server_port}/day/night?mode=private")) as daemon:
        daemon.step(alert())
        wait_for(lambda: len(hook.posts) == 2)
    assert sorted(post["topic"] for post in hook.posts) == ["day", "night"]


def test_a_name_stays_text_in_a_mail(tmp_path, smtp):
    name = "<b>a</b>\r\nBcc: x@example.org"
    with alerting(tmp_path, **notify(smtp.url())) as daemon:
        daemon.step(alert(name, summary=f"{name} is high."))
    [mail] = smtp.mail
    assert mail["Bcc"] is None and "<b>a</b>" in mail["Subject"]
    assert mail.get_content_type() == "text/plain"


def test_the_daemons_own_trouble_pages_once_across_a_restart_and_ends_only_when_it_is_over(
    tmp_path, receivers, monkeypatch
):
    hook = receivers()
    monkeypatch.setattr(notifier, "DEAF_SECONDS", 0)
    for problems, explained in [(["down"], True), (["down"], False), (["still down"], True), ([], False)]:
        with alerting(tmp_path, **notify(url_of(hook))) as daemon:
            daemon.notifier.report_problems(problems, explained=explained)
    assert [title.split(" on ")[0] for title in titles(hook)] == ["Firing: grangerd", "Resolved: grangerd"]
    assert hook.posts[0]["message"].startswith("grangerd cannot do its job: down")


def test_no_part_of_a_url_reaches_the_log_health_or_the_disk(tmp_path, receivers, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log := StringIO())])
    refusing, untrusted, closed = receivers(), receivers(self_signed(tmp_path)), free_port()
    refusing.answer = lambda body: 403
    causes = {
        f"json://hunter2:hunter2@127.0.0.1:{refusing.server_port}/hunter2?+key=hunter2": "HTTP 403",
        f"ntfy://127.0.0.1:{closed}/hunter2?mode=private": "refused",
        f"mailto://hunter2:hunter2@127.0.0.1:{closed}?from=hunter2@example.org": "refused",
        f"{url_of(untrusted)}/hunter2": "not trusted",
    }
    with alerting(tmp_path, **notify(*causes)) as daemon:
        daemon.step(alert())
        wait_for(lambda: all(sender.trouble for sender in daemon.notifier.senders))
        for sender, cause in zip(daemon.notifier.senders, causes.values(), strict=True):
            assert cause in sender.trouble
        shown = " ".join(daemon.notifier.problems())
    assert "cannot send alerts" in log.getvalue()
    assert "hunter2" not in shown + log.getvalue() + (tmp_path / "state" / FILE).read_text()


def test_test_alert_tries_every_url_wherever_it_is_kept(tmp_path, receivers, smtp):
    hook, config = receivers(), tmp_path / "grangerd.toml"
    (tmp_path / "hook").write_bytes(f"\ufeff {url_of(hook)} \r\n\r\n".encode())
    (tmp_path / "mail").write_text(smtp.url())
    config.write_text(
        '[[notify]]\nurl_file = "hook"\n[[notify]]\nurl_credential = "mail"\nname = "office"\n'
        f'[[notify]]\nurl = "json://me:hunter2@127.0.0.1:{free_port()}"'
    )
    result = grangerd("test-alert", "--config", config, env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)})
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "sent   notify 1 (JSON)",
        "sent   office",
        "FAILED notify 3 (JSON): the connection was refused",
    ]
    assert titles(hook) == [mail["Subject"] for mail in smtp.mail] == ["Firing: grangerd/test (test)"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('url = "hunter2://hunter2"', "no URL that Apprise can use"),
        ('url = "http://127.0.0.1:1/hunter2"', "json://"),
        ('url_file = "json://127.0.0.1:1/hunter2"', "the URL itself goes in `url`"),
        ('name = "a"', "give one of"),
        ('url = "json://127.0.0.1:1/hunter2"\n[[notify]]\nurl = "json://127.0.0.1:1/hunter2"', "would page twice"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_without_its_secret(tmp_path, table, cause):
    (config := tmp_path / "grangerd.toml").write_text(f"{SOURCE}[[notify]]\n{table}")
    result = grangerd("check", "--config", config)
    assert result.returncode == 2
    assert cause in result.stderr and ", line " in result.stderr and "hunter2" not in result.stderr
