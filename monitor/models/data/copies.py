"""Series that are another in a different unit. A copy would predict its original perfectly and vouch for its faults."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.jit import vector_kernel
from monitor.models.data.window import Window

_NEAREST = 6  # the series that each is compared with, value by value
_CHANGES = 10  # two rain gauges that tipped once, together, are not copies


def set_copies_aside(window: Window, products: NDArray[np.float64]) -> Window:
    """Of each set of copies, keep the most complete. `products` is the channels' Gram matrix at lag 0."""
    first = window.coding.first[:-1]
    size = np.sqrt(products.diagonal()[first]) + 1e-100
    alike = np.abs(products if len(first) == len(products) else products[np.ix_(first, first)])
    alike /= size
    np.fill_diagonal(alike, 0)
    suspects = np.flatnonzero(alike.max(axis=1, initial=0) > 0.7 * size)
    nodes, kept = list(window.nodes), np.zeros(len(first), bool)
    for j in sorted(suspects, key=lambda i: -nodes[i].readings):
        for i in np.argsort(-alike[j] * kept, kind="stable")[:_NEAREST]:
            if kept[i] and _is_copy(window.values[i], window.values[j]):
                nodes[j] = replace(nodes[j], set_aside=f"a copy of {nodes[i].name}", copy_of=nodes[i].name)
                break
        else:
            kept[j] = True
    return replace(window, nodes=tuple(nodes))


def _is_copy(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """Whether a straight line turns `x` into `y`, but for rounding, on nearly all the steps that `y` has."""
    slope = _slope(x, y)
    if not slope:
        return False
    errors, values = y - slope * x, np.unique(y[~np.isnan(y)])
    rounding = max(np.diff(values).min(), abs(slope) * np.diff(np.unique(x[~np.isnan(x)])).min())
    close = np.nanmax(errors) - np.nanmin(errors) <= 1.2 * rounding + 1e-5 * (values[-1] - values[0])
    return bool(close and np.count_nonzero(np.abs(np.diff(y)) > 0) >= _CHANGES)


@vector_kernel
def _slope(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    """Of the line through the steps that both have; 0 unless there are enough and they lie close to it."""
    rows = own = sum_x = sum_y = xx = xy = yy = 0.0
    for t in range(len(x)):
        both = not np.isnan(x[t] + y[t])
        own += not np.isnan(y[t])
        rows += both
        sum_x += x[t] if both else 0.0
        sum_y += y[t] if both else 0.0
    for t in range(len(x)):
        both = not np.isnan(x[t] + y[t])
        a, b = x[t] - sum_x / rows if both else 0.0, y[t] - sum_y / rows if both else 0.0
        xx, xy, yy = xx + a * a, xy + a * b, yy + b * b
    return xy / xx if rows >= 0.8 * own and xy * xy > 0.998 * xx * yy else 0.0
