"""The optional preprocessing, applied to the columns whose attribute type allows it."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from connectors.core.exceptions import InputError
from monitor.analysis.clustering.columns import reshaping
from monitor.analysis.clustering.columns.attributes import Category, infer_attributes, numbers, texts
from monitor.analysis.clustering.columns.hierarchy import Hierarchy
from monitor.analysis.clustering.subsets import sample_rows
from monitor.config.clustering import ClusterSettings, ColumnSettings


@dataclass(frozen=True)
class Prepared:
    frame: pl.DataFrame
    settings: ClusterSettings
    aside: dict[str, str]


def is_prepared(settings: ClusterSettings) -> bool:
    return bool(settings.drop_redundant or settings.pca or settings.discretise or settings.binarise)


def prepare(
    frame: pl.DataFrame, settings: ClusterSettings, hierarchies: Mapping[str, Hierarchy], classes: pl.Series | None
) -> Prepared:
    """Drop redundant columns, take principal components, discretise and binarise, each if asked and in that order."""
    if not is_prepared(settings):
        return Prepared(frame, settings, {})
    if settings.discretise == "supervised" and classes is None:
        raise InputError("supervised binning needs the column of classes: name it with --stratify")
    some = sample_rows(frame.height, 10_000)
    attributes, aside = infer_attributes(frame[some], settings.columns, hierarchies)
    names = list(dict.fromkeys(one.name for one in attributes))
    if not names:
        return Prepared(frame, settings, aside)
    measured = [one.name for one in attributes if one.type in ("interval", "ratio")]
    worded = [one for one in attributes if isinstance(one, Category) and one.type == "nominal" and not one.of_blanks]
    kept, types = {name: frame[name] for name in names}, dict(settings.columns)
    if settings.drop_redundant:
        sample = frame[some]
        copies = reshaping.redundant(sample[measured], sample[[one.name for one in worded]])
        aside |= {name: f"redundant beside {original}" for name, original in copies.items()}
        kept = {name: column for name, column in kept.items() if name not in copies}
        measured = [name for name in measured if name in kept]
    if settings.pca and len(measured) > 1:
        components = reshaping.principal_components(frame[measured], settings.pca, some)
        kept = {name: column for name, column in kept.items() if name not in measured} | components.to_dict()
        measured = components.columns
    for name in measured if settings.discretise else ():
        assert settings.discretise
        bins = reshaping.discretise(numbers(kept[name]), settings.discretise, settings.bins, some, classes)
        kept[name], types[name] = pl.Series(name, bins, nan_to_null=True), ColumnSettings(type="ordinal")
    for one in worded if settings.binarise else ():
        if one.name in kept and len(one.labels) > 2:
            flags = reshaping.binarise(texts(kept.pop(one.name)), one.labels)
            kept |= flags.to_dict()
            types |= dict.fromkeys(flags.columns, ColumnSettings(type="asymmetric"))
    return Prepared(pl.DataFrame(kept), settings.model_copy(update={"columns": types}), aside)
