"""/metrics, built from a snapshot at each scrape."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from threading import Lock
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from connectors.core.times import SECOND
from monitor.alerts.alert import Alert
from monitor.engine.views import FLAG_REASONS, Snapshot, State
from monitor.outputs.display import local_times
from monitor.outputs.metrics.series_lines import series_lines
from monitor.outputs.view import DaemonStatus, DaemonView

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MAX_CLUSTERS = 100
MAX_SUMMARY = 1000
_NO_FLAGS = dict.fromkeys(FLAG_REASONS[1:], 0)  # so that `increase` sees the first flag of each reason

_Sample = tuple[Mapping[str, str], float | None]


class Exporter:
    def __init__(self, view: DaemonView, most_series: int) -> None:
        self._view, self._most_series = view, most_series
        self._version = version("grangerd")
        self._process = ProcessCollector(registry=None)
        self._summaries: dict[tuple[str, str, int], str] = {}
        self._lines: tuple[Snapshot | None, bytes] = None, b""
        self._lock = Lock()

    def scrape(self) -> bytes:
        with self._lock:
            # The status comes first: `ready` must never vouch for an older snapshot than its own.
            status, snapshot = self._view.status(), self._view.snapshot()
            if self._lines[0] is not snapshot:
                self._lines = snapshot, series_lines(snapshot, self._most_series)
            registry = CollectorRegistry()
            registry.register(_Collected([*self._families(status, snapshot), *self._process.collect()]))
            return generate_latest(registry) + self._lines[1]

    def _families(self, status: DaemonStatus, snapshot: Snapshot) -> Iterator[Metric]:
        yield _family("build_info", "The version of grangerd.", [({"version": self._version}, 1)])
        yield from _daemon(status)
        yield from _sources(status)
        yield from _engine(snapshot)
        left_out = max(0, len(snapshot.series) - self._most_series)
        yield _one("series_unexported", "Series beyond [web] metrics_series, which have no metrics.", left_out)
        yield from self._alerts(snapshot.alerts, status.timezone)
        yield from _clusters(self._view.clusters() or {})

    def _alerts(self, alerts: Sequence[Alert], zone: str) -> Iterator[Metric]:
        # An alert keeps the first sentence that was scraped, so that it costs one label set however long it lasts.
        self._summaries = {
            one.key: self._summaries.get(one.key) or local_times(one.summary, zone, named=True)[:MAX_SUMMARY]
            for one in alerts
        }
        named = [({"series": one.series, "kind": one.kind}, one) for one in {a.key[:2]: a for a in alerts}.values()]
        yield _family("alert_firing", "1 while an alert fires on its prime suspect.", [(key, 1) for key, _ in named])
        yield _family(
            "alert_since_timestamp_seconds",
            "The estimated onset of a firing alert.",
            [(key, _seconds(one.since)) for key, one in named],
        )
        yield _family(
            "alert_info",
            "The explanation of a firing alert.",
            [(key | {"summary": self._summaries[one.key]}, 1) for key, one in named],
        )


class _Collected:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _daemon(status: DaemonStatus) -> Iterator[Metric]:
    yield _one("ready", "1 once the daemon has restored its state and caught up.", status.ready)
    yield _one("healthy", "0 while the daemon cannot do its job; /-/healthy says why.", not status.problems)
    yield _one("config_ok", "0 after a reload that was refused.", status.config_ok)
    yield _one("start_timestamp_seconds", "When the daemon started.", _seconds(status.started))
    yield _one(
        "last_tick_timestamp_seconds", "When the engine last went through its input.", _seconds(status.last_tick)
    )
    yield _one("last_refit_timestamp_seconds", "When a refit last ended.", _seconds(status.last_refit))
    yield _one("refit_seconds_total", "Time spent in refits.", status.refit_seconds)
    yield _one("store_size_bytes", "The size of the store on disk.", status.store_bytes)
    yield _one("store_writable", "0 while readings cannot be stored, as on a full disk.", status.store_writable)
    yield _one("store_damaged_total", "Damaged parts of the store that were set aside.", len(status.store_damage))
    yield _one("store_overwritten_total", "Stored readings replaced by a later value.", status.store_overwritten)
    yield _one("backlog_readings", "Readings that are stored and not yet given to the engine.", status.backlog)
    notifiers = [({"notifier": name}, up) for name, up in status.notifiers.items()]
    yield _family("notifier_up", "0 while a destination of alerts takes none.", notifiers)
    for i, (name, what) in enumerate([("pushes", "Successful"), ("push_failures", "Failed")]):
        counts = [({"alertmanager": url}, count[i]) for url, count in status.pushes.items()]
        yield _family(f"alertmanager_{name}_total", f"{what} pushes to Alertmanager.", counts)


def _sources(status: DaemonStatus) -> Iterator[Metric]:
    named = [({"source": source.name}, source) for source in status.sources]
    yield _family("source_up", "1 while a source can be read.", [(key, one.health.up) for key, one in named])
    yield _family("readings_total", "Readings stored.", [(key, one.stored) for key, one in named])
    yield _family(
        "rejected_total",
        "Messages, lines and readings refused.",
        [(key | {"reason": reason}, count) for key, one in named for reason, count in one.rejected.items()],
    )
    yield _family(
        "source_events_total",
        "Reconnections, lost sessions, rotations and the like.",
        [(key | {"event": event}, count) for key, one in named for event, count in one.health.events.items()],
    )
    yield _family(
        "source_last_reading_timestamp_seconds",
        "When a source last delivered a reading.",
        [(key, _seconds(one.last_reading)) for key, one in named],
    )


def _engine(snapshot: Snapshot) -> Iterator[Metric]:
    states = Counter(one.state for one in snapshot.series)
    yield _family("series", "Series by state.", [({"state": state}, states[state]) for state in get_args(State)])
    yield _one("alerts", "Alerts firing.", len(snapshot.alerts))
    yield _one("links", "Links in the dependency graph.", len(snapshot.links))
    yield _one("refits_total", "Refits applied.", snapshot.refits)
    yield _one("refit_failures_total", "Refits that failed or timed out.", snapshot.failed_refits)
    yield _one("late_readings_total", "Readings that came after their step was scored.", snapshot.late_readings)
    flagged = [({"reason": reason}, count) for reason, count in (_NO_FLAGS | snapshot.flagged).items()]
    yield _family("flagged_total", "Single readings that were not believed.", flagged)
    yield _one("scoring_lag_seconds", "How long the oldest scorable reading has waited.", _seconds(snapshot.lag))
    yield _one("scoring_lag_bound_seconds", "The longest lag of a healthy engine.", _seconds(snapshot.lag_bound))
    yield _one(
        "series_unwatched", "Series with enough readings that are too late, or have no model.", len(snapshot.unwatched)
    )
    yield _one(
        "scored_until_timestamp_seconds",
        "The end of the last scored step, in the group that is furthest behind.",
        _seconds(snapshot.scored_until),
    )


def _clusters(result: Mapping) -> Iterator[Metric]:
    if result:
        largest = sorted(result["clusters"], key=lambda one: -one["size"])[:MAX_CLUSTERS]
        sizes = [({"cluster": str(one["id"])}, one["size"]) for one in largest]
        yield _family(
            "cluster_records", "Records in each cluster; -1 is noise.", [*sizes, ({"cluster": "-1"}, result["noise"])]
        )
        yield _one("cluster_moved_records", "Records that the latest clustering moved.", len(result["moved"]))


def _one(name: str, meaning: str, value: float | None) -> Metric:
    return _family(name, meaning, [({}, value)])


def _family(name: str, meaning: str, samples: Iterable[_Sample]) -> Metric:
    """A counter if its name says so, else a gauge. Samples without a value are left out."""
    family = Metric(
        f"grangerd_{name.removesuffix('_total')}", meaning, "counter" if name.endswith("_total") else "gauge"
    )
    for labels, value in samples:
        if value is not None:
            valid = {key: label.encode(errors="backslashreplace").decode() for key, label in labels.items()}
            family.add_sample(f"grangerd_{name}", valid, float(value))
    return family


def _seconds(when: int | None) -> float | None:
    return None if when is None else when / SECOND
