import gzip
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from threading import Event, Thread

import pytest
from pydantic import ValidationError

from connectors.core.exceptions import InputError
from monitor.outputs.web.serving.server import MAX_CONNECTIONS, WebServer
from monitor.outputs.web.settings import WebSettings
from tests.support.certificates import self_signed
from tests.support.views import station_names

GUARDED = ["/", "/metrics", "/series", "/api/v1/alerts", "/nothing"]


def login(user, password):
    return {"Authorization": "Basic " + b64encode(f"{user}:{password}".encode()).decode()}


@pytest.mark.parametrize("listen", ["0.0.0.0:9788", "[::]:9788", "192.0.2.7:80", "box.example:9788"])
@pytest.mark.parametrize("half", [{}, {"cert_file": "c.pem"}, {"password_file": "p"}])
def test_the_network_takes_both_tls_and_a_password(listen, half):
    with pytest.raises(ValidationError, match="cert_file and password_file"):
        WebSettings(listen=listen, **half)
    assert WebSettings(listen=listen, insecure=True, **half).listen == listen
    assert WebSettings(listen=listen, cert_file="c.pem", password_credential="web").has_password


@pytest.mark.parametrize("listen", ["9788", ":9788", "localhost", "a:b", "::1:9788", "127.0.0.1:70000", "http://a:1"])
def test_an_address_needs_a_host_and_a_port(listen):
    with pytest.raises(ValidationError, match="not a host and port"):
        WebSettings(listen=listen)


def test_links_start_where_people_reach_the_pages():
    assert WebSettings().public_url == "http://127.0.0.1:9788"
    assert WebSettings(listen="[::]:1", insecure=True, cert_file="c").local_url == "https://[::1]:1"
    assert WebSettings(url="https://me:secret@ops.example/g/").public_url == "https://ops.example/g"


def test_only_the_daemons_own_names_are_answered(serve):
    site = serve(hosts=["Sensors.example"], url="https://ops.example/grangerd")
    for host in ("localhost:9788", "127.0.0.1", "[::1]:9788", "sensors.example:80", "ops.example", "LOCALHOST."):
        assert site.get("/", {"Host": host}).status == 200, host
    for host in ("rebound.example:9788", "127.0.0.1.rebound.example", "localhost.rebound.example", "[", ":80"):
        for path in GUARDED:
            answer = site.get(path, {"Host": host})
            assert answer.status == 421 and "site-0000" not in answer.text, (host, path)


def test_tls_and_password(serve, tmp_path):
    cert, key = self_signed(tmp_path)
    (tmp_path / "password").write_text("pä:ss\n")
    site = serve(cert_file=cert, key_file=key, password_file=tmp_path / "password")
    tls = ssl.create_default_context(cafile=cert)
    for wrong in ({}, login("grangerd", "pass"), login("root", "pä:ss"), {"Authorization": "Basic é"}):
        assert [site.get(path, wrong, tls=tls).status for path in GUARDED] == [401] * len(GUARDED)
    with pytest.raises(OSError):
        site.get("/metrics", login("grangerd", "pä:ss"))
    assert (
        "grangerd_ready 1" in site.get("/metrics", login("grangerd", "pä:ss") | {"Host": "any.example"}, tls=tls).text
    )

    site.view.condition = replace(site.view.condition, problems=("the disk is full",))
    stranger, owner = (site.get("/-/healthy", who, tls=tls) for who in ({}, login("grangerd", "pä:ss")))
    assert (stranger.status, owner.status) == (503, 503)
    assert "disk" not in stranger.text and "the disk is full" in owner.text


def test_settings_that_cannot_be_served_are_named(serve, tmp_path):
    (empty := tmp_path / "empty").write_text("\n")
    with pytest.raises(InputError, match="the password is empty"):
        serve(password_file=empty)
    with pytest.raises(InputError, match="empty: cannot load the certificate"):
        serve(cert_file=empty)
    site = serve()
    with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1:{site.port}: Address already in use"):
        WebServer(WebSettings(listen=f"127.0.0.1:{site.port}"), site.view).start()


def test_readiness_and_health_are_apart(serve):
    site = serve()
    assert [site.get(path).status for path in ("/-/ready", "/-/healthy")] == [200, 200]
    site.view.condition = replace(site.view.condition, ready=False)
    assert [site.get(path).status for path in ("/-/ready", "/-/healthy")] == [503, 200]


@pytest.mark.parametrize("secure", [False, True])
def test_stalled_clients_neither_block_a_scrape_nor_pile_up(serve, tmp_path, secure):
    cert, key = self_signed(tmp_path) if secure else (None, None)
    site = serve(cert_file=cert, key_file=key)
    with ExitStack() as stack:
        stalled = [
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 20))
            for _ in range(MAX_CONNECTIONS + 20)
        ]
        stalled[-1].sendall(b"\x16\x03" if secure else b"GET /metrics HTTP/1.1\r\nHo")
        assert site.get("/metrics", tls=secure and ssl.create_default_context(cafile=cert)).status == 200
        assert stalled[0].recv(100)[:1] in (b"", b"\x15")  # closed, at most with a TLS alert


def test_a_client_that_never_reads_holds_up_nobody(serve):
    site = serve(station_names(10_000))
    with ExitStack() as stack:
        for path in ("/metrics", "/api/v1/series"):
            reader = stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 20))
            reader.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert reader.recv(12) == b"HTTP/1.1 200"
        assert [site.get(path).status for path in ("/metrics", "/")] == [200, 200]


def test_a_page_that_hangs_does_not_block_a_scrape(serve):
    site, entered, release = serve(), Event(), Event()
    site.view.trace = lambda name: (entered.set(), release.wait(), None)[-1]
    reader = Thread(target=site.get, args=["/"])
    reader.start()
    try:
        assert entered.wait(20)
        assert [site.get(path).status for path in ("/metrics", "/-/healthy")] == [200, 200]
    finally:
        release.set()
        reader.join()


def test_a_fault_is_logged_and_not_shown(serve, caplog):
    site = serve()
    site.view.past_alerts = lambda *_: 1 / 0
    answer = site.get("/")
    assert answer.status == 500 and "Division" not in answer.text and "ZeroDivisionError" in caplog.text
    assert site.get("/metrics").status == 200


def test_methods_and_compression(serve):
    site = serve()
    assert site.get("/", method="POST").status == 405
    head = site.get("/", method="HEAD")
    assert (head.status, head.body, head.headers["X-Frame-Options"]) == (200, b"", "DENY")
    assert b"grangerd_ready" in gzip.decompress(site.get("/metrics", {"Accept-Encoding": "gzip"}).body)
