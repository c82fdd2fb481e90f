"""Real programs on loopback, started and stopped by the tests that need them."""

import atexit
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

GRANGERD = [sys.executable, "-m", "monitor"]
_IDLE_WEB_THREAD = re.compile(r"queue\.py.* in get\n.*cheroot")


def grangerd(*words, **options):
    """Run a command to its end."""
    return subprocess.run([*GRANGERD, *map(str, words)], capture_output=True, text=True, **options)


def program(*names):
    """The path of the first of `names` that is installed; otherwise the test is skipped."""
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"])):
            return path
    pytest.skip(f"{names[0]} is not installed")


def free_port():
    """It stays bound, so that the system gives it to no other test. A server with SO_REUSEADDR can still take it."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder.getsockname()[1]


def wait_for(condition, seconds=60, what="the condition"):
    """Return the first true result of `condition()`. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise AssertionError(f"waited {seconds} s for {what}")


def listening(port):
    with socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


@contextmanager
def running(command, log, port=None, **options):
    """Run `command` with its output appended to the file `log`; wait until it listens on `port`.

    A failure meanwhile says whether the process lives, and shows its log. For Python, that ends with its threads.
    """
    options["env"] = {**options.get("env", os.environ), "PYTHONFAULTHANDLER": "1"}
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        if port:
            wait_for(lambda: process.poll() is not None or listening(port), what=f"port {port}")
            assert process.poll() is None
        yield process
    except Exception as failure:
        failure.add_note(_last_words(process, log))
        raise
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _last_words(process, log):
    fate = "was still running" if process.poll() is None else f"had ended with status {process.returncode}"
    if process.args[0] == sys.executable:
        process.send_signal(signal.SIGABRT)
        process.wait(20)
    paragraphs = log.read_text(errors="replace").split("\n\n")
    said = "\n\n".join(one for one in paragraphs if not _IDLE_WEB_THREAD.search(one))
    return f"The process {fate}. The end of {log}:\n{said[-20_000:]}"


@contextmanager
def mosquitto(folder, port=None, settings="", executable=None):
    """A broker on loopback. Yields its process, with the port as `.port`."""
    port = port or free_port()
    config = folder / f"mosquitto-{port}.conf"
    as_root = "user root\n" if os.geteuid() == 0 else ""
    config.write_text(f"{as_root}listener {port} 127.0.0.1\nallow_anonymous true\n{settings}\n")
    with running([executable or program("mosquitto"), "-c", config], folder / "mosquitto.log", port) as process:
        process.port = port
        yield process
