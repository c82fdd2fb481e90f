"""What a Prometheus server holds of the past."""

import time

from connectors.core.exceptions import InputError
from connectors.core.http import HttpClient, HttpError
from connectors.core.readings import Readings
from connectors.prometheus.query import Page, Query, present_on, queries
from connectors.prometheus.settings import PrometheusSettings

MAX_READINGS = 100_000_000

_PAUSES = (0.2, 1, 0)
"""Seconds after each partial answer."""


def read_history(settings: PrometheusSettings, start: int, end: int | None = None) -> Readings:
    """The readings from `start` on and before `end`, which is at most the present, as the live source gives them."""
    client = HttpClient(settings.url, settings)
    parts: list[Readings] = []
    total = 0
    try:
        present = present_on(client, settings)
        end = present if end is None else min(end, present)
        for query in queries(client, settings):
            position = start
            while position < end:
                page = _whole_page(query, position, end)
                if page.clashes:
                    raise InputError(f"{client.name}: {page.clash}")
                if (total := total + len(page.readings)) > MAX_READINGS:
                    raise InputError(
                        f"{client.name}: more than {MAX_READINGS:,} readings. Ask for a shorter period or a longer step"
                    )
                parts.append(page.readings)
                position = page.end
    except HttpError as error:
        raise InputError(str(error)) from None
    return Readings.join(parts)


def _whole_page(query: Query, start: int, end: int) -> Page:
    for pause in _PAUSES:
        if not (page := query.page(start, end)).partial:
            return page
        time.sleep(pause)
    raise InputError(page.partial)
