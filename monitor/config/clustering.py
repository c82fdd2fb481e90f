"""The `[cluster]` settings."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import Field

from connectors.core.exceptions import InputError
from connectors.core.settings import ConfigPath, Duration, Settings
from monitor.validation import checked, overlaid

Method = Literal["auto", "clicot", "mdbscan", "itgc"]
AttributeType = Literal["nominal", "ordinal", "interval", "ratio", "asymmetric", "cyclical"]
RecordKind = Literal["stations", "periods", "readings", "series", "alerts"]
Scope = Literal["station", "network"]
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
    per: Scope | None = None
    """What a reading or a period covers. None: a station, but the network for readings of unlike stations."""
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


def refuse_unused(settings: ClusterSettings, given: Collection[str], stored: bool, prefix: str = "") -> None:
    """Refuse those of the `given` options that these records would ignore. `prefix` starts an option's name."""
    kind = settings.records or ("stations" if stored else None)
    needs = {
        "period": (kind == "periods", "records periods"),
        "per": (kind in ("periods", "readings"), "records periods or readings"),
        "features": (kind not in (None, "alerts"), "records made from readings"),
        "metadata": (kind, "records"),
        "window": (kind, "records"),
        "bins": (settings.discretise, "discretise"),
    }
    for name in given:
        if name in needs and not needs[name][0]:
            raise InputError(f"{prefix}{name} needs {prefix}{needs[name][1]}")


def with_options(settings: ClusterSettings, options: Mapping[str, Any], types: Mapping[str, str]) -> ClusterSettings:
    """`settings` with `options` laid over them. `types` holds texts such as `cyclical:360` and `ordinal:low,high`."""
    columns = {}
    for name, text in types.items():
        type, _, detail = text.partition(":")
        order = [word.strip() for word in detail.split(",")]
        details = {} if not detail else {"order": order} if type == "ordinal" else {"period": detail}
        columns[name] = checked(ColumnSettings, {"type": type, **details}, f"column {name!r}: ")
    lists = {name: [one] for name in ("ignore", "features") if isinstance(one := options.get(name), str)}
    chosen = overlaid(settings, {**options, **lists})
    return overlaid(chosen, {"columns": chosen.columns | columns})
