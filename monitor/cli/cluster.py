"""`grangerd cluster`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from connectors.core.exceptions import InputError
from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, Scheduler, StoredConfig, To, pairs, progress, show_notes, table_options
from monitor.config.clustering import Binning, ClusterSettings, Method, RecordKind, Scope, refuse_unused, with_options
from monitor.outputs.display import printable

if TYPE_CHECKING:
    from monitor.analysis.clustering.records.record_set import Records

_TYPES = "nominal, ordinal[:LOW,...,HIGH], interval, ratio, asymmetric or cyclical:PERIOD"
_FEATURES = "Of stations, periods and series: aggregates (default), seasonal, fourier, wavelet. Repeatable."


@table_options
def cluster(
    table: TableSettings,
    files: Files = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the results go. Default: the daemon's folder.")
    ] = None,
    method: Annotated[Method | None, Option(help="Default: auto, the one with the shortest description.")] = None,
    hierarchy: Annotated[Path | None, Option(metavar="FILE", help="Concept hierarchies, in TOML.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out a column. Repeatable.")] = None,
    type: Annotated[list[str] | None, Option(metavar="COLUMN=TYPE", help=f"{_TYPES}. Repeatable.")] = None,
    truth: Annotated[str | None, Option(metavar="COLUMN", help="Leave out this column and score against it.")] = None,
    clusters: Annotated[int | None, Option(metavar="N", help="Insist on this many clusters.")] = None,
    records: Annotated[RecordKind | None, Option(help="Make records out of readings or past alerts.")] = None,
    period: Annotated[str | None, Option(metavar="DURATION", help="Of a station-period. Default: 1d.")] = None,
    per: Annotated[Scope | None, Option(help="What a reading or a period covers. Default: from the data.")] = None,
    features: Annotated[list[str] | None, Option(metavar="KIND", help=_FEATURES)] = None,
    metadata: Annotated[Path | None, Option(metavar="FILE", help="A table with a row per station.")] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Learn from this many records; label all.")] = None,
    stratify: Annotated[str | None, Option(metavar="COLUMN", help="Keep its proportions in the sample.")] = None,
    discretise: Annotated[Binning | None, Option(help="Put numbers in bins; supervised follows --stratify.")] = None,
    bins: Annotated[int | None, Option(metavar="N", help="For --discretise. Default: 5.")] = None,
    binarise: Annotated[bool, Option("--binarise", help="Make each category a column of 0 and 1.")] = False,
    pca: Annotated[float | None, Option(metavar="SHARE", help="Keep the components with this much variance.")] = None,
    drop_redundant: Annotated[bool, Option("--drop-redundant", help="Drop columns that repeat others.")] = False,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    scheduler: Scheduler = None,
) -> None:
    """Group stations, days, readings or a table's rows.

    Ask which stations behave alike (--records stations), which days were odd (periods), or which modes there are
    (readings).

    \b
    --records       one record is
    stations        a station, compared by its levels and by how it moves
    periods         a station over one --period, compared with its usual one
    readings        a step of the network, or of one machine if all stations
                    measure the same; --per chooses
    series          a series, with its shape, quantity, unit and place
    alerts          a stored alert: its station, kind, duration and time of day

    \b
    --features      describe a record by
    aggregates      its mean and deviation
    seasonal        its daily and weekly cycles, and what they leave
    fourier         three harmonics and the peak hour
    wavelet         its detail at 1, 4, 16 and 64 steps

    \b
    --type          is inferred for
    nominal         text, 0 and 1, and numbers named like a code
    ordinal         words such as low, medium and high
    interval, ratio numbers, with or without negative ones
    asymmetric      0 and 1 with under 20% ones; only the ones count
    cyclical        directions, hours, weekdays and months

    Writes labels.csv, clusters.json and report.html. Cluster ids carry over from earlier results in the same folder.

    Example: grangerd cluster machines.csv --ignore serial --out groups
    """
    given = {name: value for name, value in locals().items() if name in ClusterSettings.model_fields}
    options = {name: value for name, value in given.items() if value is not None and value is not False}
    types = pairs("--type", type, f"COLUMN=TYPE, where TYPE is {_TYPES}")
    if not files and not config:
        raise InputError("name the table to cluster, or give --config to cluster what the daemon has stored")
    if files and not out:
        raise InputError("give --out DIR for the results")
    from monitor.analysis.clustering.job import cluster_into

    with progress("Clustering") as update:
        if files:
            settings = with_options(ClusterSettings(), options, types)
            refuse_unused(settings, options, stored=False, prefix="--")
            found, notes = _from_files(files, config, start, end, table, settings)
            show_notes(notes)
        else:
            from monitor.analysis.clustering.records.loading import stored_records
            from monitor.config import load_config

            assert config
            daemon = load_config(config)
            settings, scheduler = with_options(daemon.cluster, options, types), scheduler or daemon.scheduler
            refuse_unused(settings, options, stored=True, prefix="--")
            found, out = stored_records(daemon, settings, start, end), out or daemon.state_dir / "clusters"
        assert out
        result = cluster_into(out, found, settings, truth, scheduler, update, files or ())
    from monitor.analysis.clustering.report.terminal import summary_lines

    show_notes([f"set aside {name}: {why}" for name, why in result.set_aside.items() if why != "ignored"])
    show_notes(result.notes)
    for line in [*summary_lines(result), "", f"Report: {out / 'report.html'}"]:
        typer.echo(printable(line))


def _from_files(
    files: list[Path],
    config: Path | None,
    start: str | None,
    end: str | None,
    table: TableSettings,
    settings: ClusterSettings,
) -> tuple["Records", list[str]]:
    from monitor.analysis.common.job_inputs import title_of

    if settings.records:
        from monitor.analysis.clustering.records.loading import given_records
        from monitor.analysis.common.job_inputs import load

        inputs = load(files, config, start, end, table)
        return given_records(inputs, settings, title_of(files)), inputs.notes
    from connectors.tables.read import read_frame
    from monitor.analysis.clustering.records.record_set import Records
    from monitor.analysis.common.job_inputs import as_configured
    from monitor.config import load_config

    if len(files) > 1 or start or end:
        raise InputError("several files, --from and --to are for readings: add --records, or name one table")
    frame, notes = read_frame(files[0], as_configured(table, load_config(config) if config else None)(files[0]))
    return Records(frame, source=title_of(files)), notes
