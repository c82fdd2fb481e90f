"""grangerd's Python API. Heavy libraries load on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "backtest": "monitor.python_api.backtest",
    "clean": "monitor.python_api.clean",
    "cluster": "monitor.python_api.cluster",
    "health": "monitor.python_api.health",
    "learn_graph": "monitor.python_api.graph",
}
__all__ = ["backtest", "clean", "cluster", "health", "learn_graph"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
