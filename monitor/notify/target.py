"""One Alertmanager instance."""

from collections.abc import Sequence

from connectors import times
from connectors.http import HttpClient, HttpError
from connectors.source import Health
from monitor.notify.notice import Notice
from monitor.notify.settings import AlertmanagerSettings

BATCH = 256


class Target:
    def __init__(self, url: str, settings: AlertmanagerSettings) -> None:
        self._client = HttpClient(url, settings)
        self._settings = settings
        self.name = self._client.name

    def send(self, notices: Sequence[Notice]) -> list[tuple[Notice, str]]:
        """Returns the notices that were refused, each with the answer. Raises HttpError if the instance takes none."""
        refused = []
        for at in range(0, len(notices), BATCH):
            refused += self._post(notices[at : at + BATCH])
        return refused

    def _post(self, notices: Sequence[Notice]) -> list[tuple[Notice, str]]:
        now = times.now()
        body = [notice.as_json(self._settings.labels, now, self._settings.hold) for notice in notices]
        response = self._client.request("POST", "/api/v2/alerts", json_body=body)
        if response.ok:
            return []
        if response.status not in (400, 413, 422):
            raise HttpError(f"{self.name}: {response.excerpt()}")
        if len(notices) == 1:
            return [(notices[0], response.excerpt())]
        half = len(notices) // 2  # one bad alert must not hold back the others
        return self._post(notices[:half]) + self._post(notices[half:])

    def route_of(self, label: str, value: str) -> str:
        """In words, what the instance does with the alert that has this label."""
        try:
            [alert] = self._client.request("GET", "/api/v2/alerts", query={"filter": f'{label}="{value}"'}).json()
            receivers = ", ".join(receiver["name"] for receiver in alert["receivers"])
            muted = alert["status"]["state"] == "suppressed"
        except (HttpError, ValueError, LookupError, TypeError):
            return "taken, but it does not say where the alert goes"
        return f"routed to {receivers}" + (", but silenced or inhibited" if muted else "")

    def probe(self) -> Health:
        """Whether it takes pushes, found out with an empty one."""
        try:
            response = self._client.request("POST", "/api/v2/alerts", json_body=[])
        except HttpError as error:
            return Health(False, str(error).removeprefix(f"{self.name}: "))
        return Health(response.ok, "" if response.ok else response.excerpt())
