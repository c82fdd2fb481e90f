"""Open alerts from before a restart, until a group takes them on again or an operator answers them."""

from collections.abc import Callable
from dataclasses import replace

from monitor.alerts.alert import Alert
from monitor.alerts.silence.monitor import SilenceMonitor
from monitor.engine.group import Group
from monitor.engine.roster import Roster


class RestoredAlerts:
    def __init__(
        self, alerts: list[Alert], roster: Roster, silence: SilenceMonitor, home_of: Callable[[Alert], Group | None]
    ) -> None:
        self.alerts, self._roster, self._silence, self._home_of = alerts, roster, silence, home_of

    def onsets(self, group: Group) -> list[int]:
        """The times that `group` may not pass before it has taken on their alerts."""
        return [alert.since for alert in self.alerts if self._home_of(alert) is group]

    def adoptable(self) -> list[Alert]:
        """Before its onset, a series was healthy and must be learned like any other."""
        return [
            alert
            for alert in self.alerts
            if alert.kind == "silent"
            or ((group := self._home_of(alert)) and not group.backlog() and group.limit >= group.axis.row(alert.since))
        ]

    def hand_over(self, now: int | None) -> list[Alert]:
        """Give each adoptable alert to its owner. Returns the alerts that this ends."""
        ended = []
        for alert in self.adoptable():
            members = [self._roster.catalogue.position[name] for name in alert.remaining]
            if group := self._home_of(alert):
                places = [group.state.members.index(i) for i in members if i in group.state.members]
                ended += group.alerts.adopt(alert, places, group.state.position)
            else:
                ended += self._silence.adopt(alert, members, now or alert.fired)
            self.alerts.remove(alert)
        return ended

    def dismiss(self, now: int) -> list[Alert]:
        """Carry out the marks on alerts whose series has too few readings for any group to take them on."""
        roster, ended = self._roster, []
        for alert in [alert for alert in self.alerts if not self._home_of(alert)]:
            at = roster.catalogue.position[alert.series]
            if action := roster.answer(at, alert.since, now):
                self.alerts.remove(alert)
                ended.append(replace(alert, resolved=max(now, alert.fired), ended_by=action))
        return ended
