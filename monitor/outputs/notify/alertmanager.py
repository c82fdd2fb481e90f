"""The `[alertmanager]` table, and pushing to each of its instances."""

import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from connectors.core import times
from connectors.core.http import HttpClient, HttpError, HttpSettings, HttpUrl, Response
from connectors.core.settings import Duration
from connectors.core.times import HOUR, MINUTE, SECOND, iso
from monitor.outputs.display import local_times
from monitor.outputs.notify.destination import (
    DeliveryError,
    Destination,
    NotifierContext,
    NotifierSettings,
    PartlyDeliveredError,
)
from monitor.outputs.notify.notice import DEAF, Notice
from monitor.outputs.notify.pacing import FIRST_RETRY, Pacing

ALERTS = "/api/v2/alerts"
BATCH = 256
OWN_LABELS = ("alertname", "series", "kind")
TRIAL_LASTS = 6 * MINUTE
"""Longer than the default group_interval, for which a trial may wait behind other alerts of its group."""

Json = dict[str, Any]


class AlertmanagerSettings(HttpSettings, NotifierSettings):
    urls: tuple[HttpUrl, ...] = Field(min_length=1)
    """Every instance of the cluster."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Added to every alert, for routing."""
    resend: Duration = Field(MINUTE, ge=SECOND)
    hold: Duration = HOUR
    """How long Alertmanager keeps an alert firing without word from the daemon."""

    def destinations(self, context: NotifierContext) -> list[Destination]:
        return [Alertmanager(url, self, context) for url in dict.fromkeys(self.urls)]

    @field_validator("labels")
    @classmethod
    def _label_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in OWN_LABELS:
                raise ValueError(f"the label {name!r} is set by grangerd")
            if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name):
                raise ValueError(f"{name!r} is not a label name: use letters, digits and _")
        return labels

    @model_validator(mode="after")
    def _outlasts_resends(self) -> Self:
        if self.hold < 4 * self.resend:
            raise ValueError("hold must be at least four times resend, or one lost push resolves every alert")
        return self


class Alertmanager(Destination):
    """One instance. It forgets its alerts when it restarts, so it is sent all of them again and again."""

    failure = "no Alertmanager takes the alerts"

    def __init__(self, url: str, settings: AlertmanagerSettings, context: NotifierContext) -> None:
        self._client = HttpClient(url, settings)
        self._settings, self._pages, self._timezone = settings, context.pages, context.timezone
        self.name, self.address = self._client.name, url
        resend = settings.resend / SECOND
        self.pacing = Pacing(longest_retry=min(resend, FIRST_RETRY), resend=resend)

    def send(self, notices: Sequence[Notice]) -> None:
        # Labels are an alert's identity there, and the end of an earlier alert must not resolve a later one.
        in_order = sorted(notices, key=lambda notice: (notice.resolved is None, notice.fired))
        latest = {(notice.series, notice.kind): notice for notice in in_order}
        self._push([self._as_json(notice, self._settings.hold) for notice in latest.values()])

    def send_trial(self, notice: Notice) -> str:
        alert, trial = self._as_json(notice, TRIAL_LASTS), iso(notice.fired)
        alert["labels"]["trial"] = trial  # else an earlier trial would hide it as a repeat
        self._push([alert])
        try:
            [taken] = self._client.request("GET", ALERTS, query={"filter": f'trial="{trial}"'}).json()
            receivers = ", ".join(receiver["name"] for receiver in taken["receivers"])
            muted = taken["status"]["state"] == "suppressed"
        except (HttpError, ValueError, LookupError, TypeError):
            return "taken, but it does not say where the alert goes"
        return f"routed to {receivers}, " + ("but silenced or inhibited" if muted else "after the route's group_wait")

    def probe(self) -> str:
        if not (response := self._post([])).ok:
            raise DeliveryError(response.excerpt())
        return ""

    def _as_json(self, notice: Notice, hold: int) -> Json:
        """Times come from readings and may be ahead of the clock, which Alertmanager mistakes."""
        now, link = times.now(), self._pages + notice.page
        ends = now + hold if notice.resolved is None else min(notice.resolved, now)
        if notice.kind == DEAF:
            labels = {"alertname": "GrangerdDeaf", "severity": "critical", "instance": notice.series}
        else:
            labels = {"alertname": "GrangerdAlert", "series": notice.series, "kind": notice.kind}
        ending = {} if notice.resolved is None else {"ended_by": notice.ended_by or "healed"}
        summary = local_times(notice.summary, self._timezone, named=True)
        return {
            "labels": {"severity": "warning", **self._settings.labels, **labels},
            "annotations": {"summary": summary, **notice.details, **ending, "url": link},
            "startsAt": iso(min(notice.fired, now, ends)),
            "endsAt": iso(ends),
            "generatorURL": link,
        }

    def _push(self, alerts: list[Json]) -> None:
        refused = [one for at in range(0, len(alerts), BATCH) for one in self._refused(alerts[at : at + BATCH])]
        if refused:
            raise PartlyDeliveredError(f"refused {len(refused)} alert(s), first: {refused[0]}")

    def _refused(self, alerts: list[Json]) -> list[str]:
        """Posts them, and describes each that was refused."""
        response = self._post(alerts)
        if response.ok:
            return []
        if response.status not in (400, 413, 422):
            raise DeliveryError(response.excerpt())
        if len(alerts) == 1:
            return [f"{alerts[0]['annotations']['summary']} ({response.excerpt()})"]
        half = len(alerts) // 2  # one bad alert must not hold back the others
        return self._refused(alerts[:half]) + self._refused(alerts[half:])

    def _post(self, alerts: list[Json]) -> Response:
        try:
            return self._client.request("POST", ALERTS, json_body=alerts)
        except HttpError as error:
            raise DeliveryError(str(error).removeprefix(f"{self.name}: ")) from None
