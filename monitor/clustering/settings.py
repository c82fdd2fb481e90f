"""The `[cluster]` settings."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from connectors.settings import ConfigPath, Duration, Settings
from monitor.validation import checked, overlaid

Method = Literal["auto", "clicot", "mdbscan", "itgc"]
AttributeType = Literal["nominal", "ordinal", "interval", "ratio", "asymmetric", "cyclical"]
RecordKind = Literal["stations", "periods", "readings", "series", "alerts"]
Feature = Literal["aggregates", "seasonal", "fourier", "wavelet"]
Binning = Literal["width", "frequency", "kmeans", "supervised"]


class ColumnSettings(Settings):
    """What the user knows about one column."""

    type: AttributeType
    period: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Of a cyclical column, in its own unit."""
    order: tuple[str, ...] = ()
    """Of an ordinal column of text, lowest first."""


class ClusterSettings(Settings):
    every: Duration | None = None
    """How often the daemon re-clusters. None leaves it to `grangerd cluster`."""
    method: Method = "auto"
    clusters: int | None = Field(None, ge=1, le=64)
    """Insist on this many. None leaves it to the code length."""

    records: RecordKind | None = None
    """What one record is. None: a file's rows; from the store, stations if there are several alike, else series."""
    window: Duration | None = None
    """How far back from the newest reading the store is read. None: 30 days, or less if readings come fast."""
    period: Duration = 86_400_000
    """The length of a station-period."""
    features: tuple[Feature, ...] = Field(("aggregates",), min_length=1)
    metadata: ConfigPath | None = None
    """A table with a row per station, named in its first column."""

    hierarchy: ConfigPath | None = None
    ignore: tuple[str, ...] = ()
    columns: dict[str, ColumnSettings] = Field(default_factory=dict)

    sample: int | None = Field(None, ge=2)
    """Learn the clusters from this many records; all records are labelled."""
    stratify: str | None = None
    """The column whose values the sample keeps in proportion, and that guides supervised binning."""
    discretise: Binning | None = None
    bins: int = Field(5, ge=2, le=1000)
    binarise: bool = False
    pca: float | None = Field(None, gt=0, lt=1)
    """Replace the numeric columns by the principal components that hold this share of their variance."""
    drop_redundant: bool = False


def with_options(settings: ClusterSettings, options: Mapping[str, Any], types: Mapping[str, str]) -> ClusterSettings:
    """`settings` with `options` laid over them. `types` holds texts such as `cyclical:360` and `ordinal:low,high`."""
    columns = dict(settings.columns)
    for name, text in types.items():
        type, _, detail = text.partition(":")
        order = [word.strip() for word in detail.split(",")]
        details = {} if not detail else {"order": order} if type == "ordinal" else {"period": detail}
        columns[name] = checked(ColumnSettings, {"type": type, **details}, f"column {name!r}: ")
    return overlaid(settings, {"columns": columns, **options})
