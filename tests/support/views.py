"""A made-up daemon and backtest, for trying the web layer on states that take a real one long to reach."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from connectors.core.source import SourceHealth
from connectors.core.times import HOUR, MINUTE, now
from monitor.alerts.alert import Alert
from monitor.engine.views import Backtest, Link, Scored, SeriesView, Snapshot, Trace
from monitor.outputs.view import DaemonStatus, SourceStatus
from monitor.store.archive import Archive
from monitor.store.plots.bands import Bands

END = now() // MINUTE * MINUTE
ODD_NAMES = (
    "<img src=x onerror=document.title='run'>",
    "</title></svg></script><script>document.title='run'</script>",
    "Temp, \"inner\" & 'outer' (°F)",
    "back\\slash/../{{7*7}}//?a=1&b=%41#top+",
    "two\nlines",
    "=SUM(A1)",
    "[bold]\x1b[31m水位 🌊",
)


def series_view(name, **changes):
    usual = SeriesView(name, "°C", "gaussian", "all", MINUTE, "watched", "", 0, 0, END, 20.5, 20.25, 19, 21.5, 0.25, ())
    return replace(usual, **changes)


def alert_on(name, fired=END - 30 * MINUTE, **changes):
    summary = f"{name} reads 24.1 °C where its witnesses imply 20.3 °C."
    usual = Alert(name, "dependency", fired, fired - 10 * MINUTE, None, 24.1, 20.3, "°C", (), (), (), summary)
    return replace(usual, **changes)


def trace_of(seed, steps=1440, faulty=0):
    """A daily wave that ends now, 4 too high in its last `faulty` steps."""
    random = np.random.default_rng(seed)
    time = END - MINUTE * np.arange(steps)[::-1]
    expected = 20 + 3 * np.sin(time / (24 * HOUR) * 2 * np.pi) + random.normal(0, 0.05, steps)
    fault = np.arange(steps) >= steps - faulty
    observed = expected + random.normal(0, 0.2, steps) + 4 * fault
    return Trace(time, observed, expected, expected - 0.8, expected + 0.8, random.uniform(0, 0.4, steps) + 1.5 * fault)


def scored_of(traces, rows=slice(None)):
    """These rows of traces that share their times, by name, as the engine records them."""
    time = next(iter(traces.values())).time
    fields = ("observed", "expected", "low", "high", "score")
    columns = [np.column_stack([getattr(trace, name)[rows] for trace in traces.values()]) for name in fields]
    return Scored(tuple(traces), int(time[1] - time[0]), time[rows], *columns, np.zeros(columns[0].shape, np.uint8))


def station_names(count):
    return [f"site-{i // 5:04d}/{('air', 'soil', 'water', 'inlet', 'outlet')[i % 5]}_temperature" for i in range(count)]


def snapshot_of(names):
    """Each series is predicted by the next three, and the first has an alert."""
    witnesses = [tuple(dict.fromkeys(names[(i + k) % len(names)] for k in (1, 2, 3))) for i in range(len(names))]
    series = [series_view(name, witnesses=others) for name, others in zip(names, witnesses, strict=True)]
    series[0] = replace(series[0], value=24.1, score=1.75, offset=1.5, skew=90 * 60_000)
    series[1:] = [replace(one, skew=900) for one in series[1:]]
    links = [
        Link(other, one.name, k, 0.9 / (k + 1), broken=one is series[0] and k == 0)
        for one in series
        for k, other in enumerate(one.witnesses)
    ]
    alert = alert_on(names[0], witnesses=witnesses[0], links=witnesses[0][:1])
    return Snapshot(tuple(series), (alert,), tuple(links), END, refits=3)


def healthy_status():
    source = SourceStatus("mqtt://broker:1883", SourceHealth(True, "", {"reconnect": 1}), 12_345, {"bad_json": 2}, END)
    return DaemonStatus(
        started=END - 5 * HOUR,
        ready=True,
        problems=(),
        sources=(source,),
        store_bytes=3_400_000,
        store_writable=True,
        last_tick=END,
        last_refit=END - MINUTE,
        refit_seconds=1.5,
    )


@dataclass
class MadeUpDaemon:
    """A DaemonView whose parts a test can replace while it is served."""

    current: Snapshot
    condition: DaemonStatus = field(default_factory=healthy_status)
    past: tuple = ()
    clustering: dict | None = None
    folder: Path | None = None
    """Its state folder. Default: an empty one."""

    def __post_init__(self):
        if not self.folder:
            self._scratch = TemporaryDirectory()
            self.folder = Path(self._scratch.name)
        self.bands = Bands(self.folder)
        self.archive = Archive(self.folder, self.bands)

    def status(self):
        return self.condition

    def snapshot(self):
        return self.current

    def trace(self, series):
        return trace_of(list(series.encode()), faulty=40 * any(a.series == series for a in self.current.alerts))

    def past_alerts(self, series, limit):
        return [alert for alert in self.past if series in (None, alert.series, *alert.members)][:limit]

    def clusters(self):
        return self.clustering


def backtest_of(names, steps, alerts):
    """With `alerts` resolved alerts spread over the series and the time."""
    snapshot = snapshot_of(names)
    traces = {name: trace_of(i, steps) for i, name in enumerate(names)}
    time, scores = traces[names[0]].time, np.column_stack([trace.score for trace in traces.values()])
    raised = [
        alert_on(one.name, fired, resolved=fired + HOUR, witnesses=one.witnesses)
        for i, fired in enumerate(np.linspace(time[steps // 5], time[-70], alerts).astype(int).tolist())
        for one in [snapshot.series[i % len(names)]]
    ]
    worst = scores.max(1)
    taught = time[steps // 6]
    return Backtest(time, worst, worst > 0.39, scores.astype("f4"), tuple(raised), traces, snapshot, taught, b"", worst)
