"""Jobs on dask.distributed."""

import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from connectors.core.exceptions import InputError
from connectors.core.secrets import redact

T = TypeVar("T")

IN_FLIGHT = 256
CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
_VERSION = version("grangerd")


class DaskExecutor(ThreadPoolExecutor):
    """Each job waits in a thread here, so `submit` never blocks and futures behave as local ones do.

    Dask reruns the job of a worker that dies. If the scheduler goes, its jobs fail and later ones connect anew.
    """

    def __init__(self, address: str) -> None:
        super().__init__(IN_FLIGHT, thread_name_prefix="dask-job")
        self._address, self._name = address, f"the Dask scheduler at {redact(address)}"
        self._connecting, self._stopped = threading.Lock(), threading.Event()
        self._retry_at = 0.0
        self._client = self._connect()

    def submit(self, function: Callable[..., T], /, *args: Any, **keywords: Any) -> Future[T]:
        return super().submit(self._relay, partial(function, *args, **keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Without `wait`, jobs under way are given up."""
        if not wait:
            self._stopped.set()
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._client.close(timeout=CONNECT_SECONDS)

    def _connect(self) -> Client:
        try:
            client = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            cause = "it does not answer" if isinstance(error, OSError) else str(error).replace(self._address, "it")
            raise InputError(f"cannot use {self._name}: {cause}") from None
        for worker, theirs in client.run(version, "grangerd", on_error="return").items():
            if theirs != _VERSION and not isinstance(theirs, OSError):
                client.close()
                raise InputError(f"the Dask worker at {worker} needs grangerd {_VERSION}, the version that runs here")
        return client

    def _connected(self) -> Client:
        with self._connecting:
            if self._client.status != "running":
                if self._stopped.is_set() or time.monotonic() < self._retry_at:
                    raise InputError(f"cannot use {self._name}: it does not answer")
                try:
                    lost, self._client = self._client, self._connect()
                    lost.close(timeout=CONNECT_SECONDS)
                finally:
                    self._retry_at = time.monotonic() + CONNECT_SECONDS
            return self._client

    def _relay(self, job: Callable[[], T]) -> T:
        client = self._connected()
        # As bytes, the job is not searched by Dask, and its arrays arrive writable, as compiled kernels expect.
        future = client.submit(_run, cloudpickle.dumps(job), pure=False)
        try:
            self._await(client, future)
            outcome = future.result()
        except KilledWorker:
            raise InputError(f"a job stopped several workers of {self._name}: give them more memory") from None
        except (CancelledError, OSError):
            raise InputError(f"lost {self._name} during a job") from None
        finally:
            future.release()
        result, error = pickle.loads(outcome)
        if error:
            raise error
        return result

    def _await(self, client: Client, future: Any) -> None:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        had_workers = time.monotonic()
        while not done.wait(1):
            if self._stopped.is_set() or client.status != "running":
                raise CancelledError
            if client.nthreads():
                had_workers = time.monotonic()
            elif time.monotonic() - had_workers > NO_WORKER_SECONDS:
                raise InputError(f"{self._name} has had no worker for {NO_WORKER_SECONDS} s")


def _run(payload: bytes) -> bytes:
    """On a worker. The job's own errors travel as its result, which tells them from the cluster's."""
    job = pickle.loads(payload)  # this loads the libraries whose pools are to be capped
    threadpool_limits(1)
    try:
        return cloudpickle.dumps((job(), None))
    except Exception as error:
        return cloudpickle.dumps((None, error))
