"""Addresses of pages."""

from urllib.parse import quote

from monitor.alerts.alert import Alert


def series_path(name: str) -> str:
    """The page of one series. The name is a parameter, since browsers and proxies rewrite `..` and `//` in paths."""
    return f"/series?name={quote(name, safe='/', errors='replace')}"


def alert_path(alert: Alert) -> str:
    """The page of one alert, which shows its own period for as long as it is stored."""
    return f"/alert?series={quote(alert.series, safe='/', errors='replace')}&kind={alert.kind}&fired={alert.fired}"
