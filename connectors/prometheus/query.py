"""Prometheus's query API, a page at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from connectors.core.http import HttpClient, HttpError, TooLargeError
from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.core.times import MINUTE, SECOND, now
from connectors.prometheus.labels import is_own, series_of
from connectors.prometheus.settings import PrometheusSettings

T = TypeVar("T")

MAX_STEPS = 10_000
"""Prometheus refuses more than 11,000 in one query."""
PAGE_READINGS = 200_000
_TOO_LARGE = re.compile("too many (samples|points)|maxSamplesPer|not enough memory")
_SELECTOR = re.compile(
    r"""([A-Za-z_:][\w:]*+)?\s*(\{(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`|[^{}"'`])*+\})?"""
)


@dataclass(frozen=True, slots=True)
class Page:
    readings: Readings
    end: int
    """Where the next page starts."""
    clashes: int
    """Readings left out because several label sets had the same name at the same time."""
    clash: str
    """What to tell the user about them."""
    partial: str = ""
    """If the server could not reach all of its data: what to tell the user."""


class Query:
    """One expression. Its pages grow or shrink to hold about PAGE_READINGS. Failures raise HttpError."""

    def __init__(self, client: HttpClient, settings: PrometheusSettings, name: str, expression: str) -> None:
        self.expression = expression.strip()
        self.key = f"{name}={self.expression}"
        """Its cursor's."""
        self.is_selector = bool(_SELECTOR.fullmatch(self.expression))
        self._client, self._settings, self._name = client, settings, name
        self._steps = 16

    def page(self, start: int, end: int) -> Page:
        """The first steps from `start` on and before `end`. Steps are multiples of the step since the epoch."""
        step = self._settings.step
        first = -(-start // step) * step
        if first >= end:
            return Page(Readings.empty(), end, 0, "")
        while True:
            steps = min(self._steps, (end - 1 - first) // step + 1)
            try:
                return self._range(first, steps)
            except HttpError as error:
                self._steps = max(1, steps // 8)  # whatever the cause, the next try asks for less
                if steps == 1 or not isinstance(error, TooLargeError):
                    raise

    def matches(self) -> int:
        """How many series it yields now."""
        count = f"count({self.expression}\n)"
        total, _ = _ask(self._client, "query", count, lambda rows: sum(int(one["value"][1]) for one in rows), nocache=1)
        return total

    def _range(self, first: int, steps: int) -> Page:
        step, expression = self._settings.step, self.expression
        if self.is_selector:
            # A bare selector would repeat its last sample for five minutes, hiding gaps and faking stuck values.
            expression = f"last_over_time({expression}[{step}ms])"
        # Prometheus 2 counts a sample on the edge of two ranges in both. A millisecond later, round times are safe.
        end = first + steps * step
        span = {"start": (first + 1) / SECOND, "end": (end - step + 1) / SECOND, "step": f"{step}ms"}
        # A selector inside an expression is kept from repeating too, in Prometheus's word and VictoriaMetrics's.
        # With its cache, the latter would move the steps.
        span |= dict.fromkeys(("lookback_delta", "max_lookback"), f"{max(step, MINUTE)}ms") | {"nocache": 1}
        page, warning = _ask(self._client, "query_range", expression, lambda result: self._read(result, end), **span)
        partial = f"{self._client.name}: the answer to {self.expression!r} is partial: {warning}"
        return replace(page, partial=partial) if warning else page

    def _read(self, result: Any, end: int) -> Page:
        step = self._settings.step
        self._steps = max(1, min(8 * self._steps, MAX_STEPS, PAGE_READINGS // max(len(result), 1)))
        series: dict[str, tuple[int, Series]] = {}
        positions, lengths, times, values = [], [], list[float](), list[str]()
        for one in result:
            if (samples := one.get("values")) and not is_own(one["metric"]):  # native histograms have no values
                metric = self._name or one["metric"].get("__name__") or " ".join(self.expression.split())
                described = series_of(one["metric"], metric, self._settings.series_name)
                positions.append(series.setdefault(described.name, (len(series), described))[0])
                lengths.append(len(samples))
                times += [sample[0] for sample in samples]
                values += [sample[1] for sample in samples]
        readings = Readings(
            tuple(one for _, one in series.values()),
            np.repeat(np.array(positions, np.int32), lengths),
            np.rint(np.array(times) * SECOND).astype(np.int64) // step * step,
            np.fromiter(map(float, values), np.float64, len(values)),
        )
        readings = readings.take(np.isfinite(readings.value))
        if len(series) < len(positions):  # fine when one label set follows another, as after a restart
            _, which, counts = np.unique(
                [readings.index, readings.time], axis=1, return_inverse=True, return_counts=True
            )
            if (clashing := counts[which.ravel()] > 1).any():
                name = readings.series[readings.index[clashing.argmax()]].name
                clash = f"several label sets of {self.expression!r} are named {name!r}: add a label to series_name"
                return Page(readings.take(~clashing), end, int(clashing.sum()), clash)
        return Page(readings, end, 0, "")


def queries(client: HttpClient, settings: PrometheusSettings) -> list[Query]:
    return [Query(client, settings, name, expression) for name, expression in settings.queries]


def present_on(client: HttpClient, settings: PrometheusSettings) -> int:
    """Up to when steps can be asked for. Later ones would come back empty, or from VictoriaMetrics as repeats."""
    return min(_ask(client, "query", "time()", _time)[0], now()) - settings.delay


def _time(result: Any) -> int:
    """VictoriaMetrics gives a vector, whose value leaves out the last seconds, which it withholds."""
    return round(float(result[0]["value"][1] if isinstance(result[0], dict) else result[0]) * SECOND)


def _ask(
    client: HttpClient, endpoint: str, query: str, read: Callable[[Any], T], **parameters: object
) -> tuple[T, str]:
    """What `read` makes of the result, and why that is partial, if it is.

    Raises HttpError, also if the result has another shape than `read` expects.
    """
    response = client.request("POST", f"/api/v1/{endpoint}", form={"query": query, **parameters})
    try:
        answer = response.json()
        if response.ok:
            # Remarks on the expression itself are among the warnings, and say nothing of the data.
            warnings = [one for one in answer.get("warnings") or () if not one.startswith("PromQL ")]
            warnings += ["a storage node is away"] * bool(answer.get("isPartial"))
            return read(answer["data"]["result"]), " ".join("; ".join(warnings)[:300].split())
        cause = " ".join(answer["error"].split())
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise HttpError(f"{client.name}: not an answer from Prometheus's API: {response.excerpt()}") from None
    kind = TooLargeError if _TOO_LARGE.search(cause) else HttpError
    raise kind(f"{client.name}: the query {query!r} failed: {cause[-300:]}")
