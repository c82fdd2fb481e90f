"""Addresses of pages."""

from urllib.parse import quote


def series_path(name: str) -> str:
    """The page of one series. The name is a parameter, since browsers and proxies rewrite `..` and `//` in paths."""
    return f"/series?name={quote(name, safe='/', errors='replace')}"
