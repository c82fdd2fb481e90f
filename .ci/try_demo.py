"""Run an installed `grangerd demo` away from the checkout, and wait for its first alert and its status page."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener


def main(command: str) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    fetch, started = build_opener(ProxyHandler({})).open, time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([command, "demo", "--listen", address], cwd=folder) as demo,
    ):
        try:
            while demo.poll() is None and time.monotonic() - started < 180:
                with suppress(OSError):
                    if b"grangerd_alert_firing{" in fetch(f"http://{address}/metrics", timeout=5).read():
                        json.load(fetch(f"http://{address}/api/v1/alerts", timeout=5))
                        fetch(f"http://{address}/", timeout=5).read()
                        print(f"the wheel's demo raised its first alert after {time.monotonic() - started:.0f} s")
                        return
                time.sleep(0.5)
            sys.exit("the wheel's demo raised no alert")
        finally:
            demo.terminate()


main(sys.argv[1])
