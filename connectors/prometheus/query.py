"""Prometheus's query API, a page at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from connectors.http import HttpClient, HttpError, TooLargeError
from connectors.prometheus.labels import is_own, series_of
from connectors.prometheus.settings import PrometheusSettings
from connectors.readings import Readings
from connectors.series import Series
from connectors.times import SECOND

T = TypeVar("T")

MAX_STEPS = 10_000
"""Prometheus refuses more than 11,000 in one query."""
PAGE_READINGS = 200_000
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


class Query:
    """One expression. Its pages grow or shrink to hold about PAGE_READINGS. Failures raise HttpError."""

    def __init__(self, client: HttpClient, settings: PrometheusSettings, name: str, expression: str) -> None:
        self.expression = expression.strip()
        self.key = f"{name}={self.expression}"
        """Its cursor's."""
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
        return _ask(self._client, "query", count, lambda result: sum(int(one["value"][1]) for one in result))

    def _range(self, first: int, steps: int) -> Page:
        step, expression = self._settings.step, self.expression
        if _SELECTOR.fullmatch(expression):
            # A bare selector would repeat its last sample for five minutes, hiding gaps and faking stuck values.
            expression = f"last_over_time({expression}[{step}ms])"
        # Prometheus 2 counts a sample on the edge of two ranges in both. A millisecond later, round times are safe.
        end = first + steps * step
        span = {"start": (first + 1) / SECOND, "end": (end - step + 1) / SECOND, "step": f"{step}ms"}
        return _ask(self._client, "query_range", expression, lambda result: self._read(result, end), **span)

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


def server_time(client: HttpClient) -> int:
    return _ask(client, "query", "time()", lambda result: round(float(result[0]) * SECOND))


def _ask(client: HttpClient, endpoint: str, query: str, read: Callable[[Any], T], **parameters: object) -> T:
    """What `read` makes of the result. Raises HttpError, also if that has another shape than it expects."""
    response = client.request("POST", f"/api/v1/{endpoint}", form={"query": query, **parameters})
    try:
        answer = response.json()
        if response.ok:
            return read(answer["data"]["result"])
        cause = " ".join(answer["error"][:300].split())
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise HttpError(f"{client.name}: not an answer from Prometheus's API: {response.excerpt()}") from None
    kind = TooLargeError if "too many samples" in cause else HttpError
    raise kind(f"{client.name}: the query {query!r} failed: {cause}")
