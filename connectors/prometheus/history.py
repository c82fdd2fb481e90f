"""What a Prometheus server holds of the past."""

from connectors.errors import InputError
from connectors.http import HttpClient, HttpError
from connectors.prometheus.query import queries, server_time
from connectors.prometheus.settings import PrometheusSettings
from connectors.readings import Readings

MAX_READINGS = 100_000_000


def read_history(settings: PrometheusSettings, start: int, end: int | None = None) -> Readings:
    """The readings from `start` on and before `end`, which is at most the present, as the live source gives them."""
    client = HttpClient(settings.url, settings)
    parts: list[Readings] = []
    total = 0
    try:
        present = server_time(client) - settings.delay
        end = present if end is None else min(end, present)
        for query in queries(client, settings):
            position = start
            while position < end:
                page = query.page(position, end)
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
