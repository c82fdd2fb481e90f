"""The measures by name. Light, for the command line."""

from typing import Literal

Measure = Literal[
    "correlation", "cosine", "manhattan", "euclidean", "chebyshev", "mahalanobis", "matching", "jaccard", "gower",
    "information", "mic",
]  # fmt: skip

DISTANCES = frozenset({"manhattan", "euclidean", "chebyshev", "mahalanobis"})
"""For these, less is closer."""
