import gzip
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from connectors.core import http
from connectors.core.exceptions import InputError
from connectors.core.http import HttpClient, HttpError, HttpSettings, TooLargeError
from connectors.core.secrets import read_secret, redact
from connectors.prometheus.backfill import read_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.source import PrometheusSource
from tests.support.programs import free_port, program


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(OSError):
            if self.path == "/drip":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while True:
                    self.wfile.write(b"x")
                    time.sleep(0.02)
            self.wfile.write(
                {
                    "/moved": b"HTTP/1.0 302 Found\r\nLocation: /\r\n\r\n",
                    "/short": b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nabc",
                    "/zip": b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(bytes(5000)),
                    "/junk": b"hello\r\n",
                }.get(self.path, f"HTTP/1.0 200 OK\r\n\r\n{self.path} {self.headers['Authorization']}".encode())
            )

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"data": {"result": [{"rows": 3}]}}')


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_credentials_paths_and_rotation(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("one\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with serving() as address:
        answer = HttpClient(f"http://a:b%40@{address}/base/?k=1").request("GET", "/x", query={"q": "a&b"})
        assert answer.body == b"/base/x?k=1&q=a%26b Basic YTpiQA=="
        by_name = HttpClient(f"http://{address}", HttpSettings(username="a", password_credential="secret"))
        assert by_name.request("GET").body == b"/ Basic YTpvbmU="
        client = HttpClient(f"http://{address}", HttpSettings(token_file=tmp_path / "secret"))
        (tmp_path / "secret").write_text("two")
        assert client.request("GET").body == b"/ Bearer two"
        (tmp_path / "secret").write_text("hunter2\nmore")
        with pytest.raises(HttpError) as refusal:
            client.request("GET")
        assert "hunter2" not in str(refusal.value)


def test_servers_that_misbehave(monkeypatch):
    with serving() as address:
        client = HttpClient(f"http://{address}")
        assert client.request("GET", "/moved").status == 302
        assert client.request("GET", "/zip").body == bytes(5000)
        for path, cause in (("/short", "cut short"), ("/junk", "not a valid HTTP")):
            with pytest.raises(HttpError, match=cause):
                client.request("GET", path)
        with pytest.raises(HttpError, match="no answer within 200ms"):
            HttpClient(f"http://{address}", HttpSettings(timeout="200ms")).request("GET", "/drip")
        monkeypatch.setattr(http, "MAX_ANSWER", 1000)
        with pytest.raises(TooLargeError):
            client.request("GET", "/zip")


def test_tls_checks_the_server_and_shows_a_client_certificate(tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([program("openssl"), *make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with serving(tls) as address:
        settings = HttpSettings(ca_file=cert, cert_file=cert, key_file=key)
        assert HttpClient(f"https://{address}", settings).request("GET").ok
        with pytest.raises(HttpError, match="certificate verify failed"):
            HttpClient(f"https://{address}").request("GET")
        with pytest.raises(InputError, match="cannot load"):
            HttpClient(f"https://{address}", HttpSettings(ca_file=key))


@pytest.mark.parametrize(
    "url",
    ["http://u:hunter2@{}", "http://u:hun/ter2@{}", "http://u:1#hunter2@{}", "u:hunter2@{}", "http://{}?token=hunter2"],
)
def test_no_message_shows_a_password(url):
    url = url.format(address := f"127.0.0.1:{free_port()}")
    assert redact(url).removeprefix("http://") == address
    with pytest.raises((ValueError, HttpError)) as refusal:
        HttpClient(PrometheusSettings(url=url, queries=["up"]).url).request("GET")
    assert "ter2" not in str(refusal.value)


def test_missing_secrets_are_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    assert read_secret(None) is None
    with pytest.raises(InputError, match="LoadCredential"):
        read_secret(None, "mqtt")
    with pytest.raises(InputError, match="absent: cannot read"):
        read_secret(tmp_path / "absent")


def test_a_result_of_another_shape_gets_a_message():
    with serving() as address:
        settings = PrometheusSettings(url=f"http://{address}", queries=["up"])
        assert "not an answer from Prometheus's API" in PrometheusSource(settings).probe().detail
        with pytest.raises(InputError, match="not an answer from Prometheus's API"):
            read_history(settings, 0)
