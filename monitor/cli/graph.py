"""`grangerd graph`"""

import sys
from typing import Annotated, Literal

import typer

from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, StoredConfig, To, pairs, progress, show_notes, table_options
from monitor.models.settings import MAX_LAGS, Method, PenaltyName
from monitor.validation import overlaid


@table_options
def graph(
    table: TableSettings,
    files: Files = None,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    method: Annotated[Method | None, typer.Option(help="Default: itgh.")] = None,
    lags: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_LAGS, metavar="N", help="The longest lag, in steps. Default: from the data."),
    ] = None,
    step: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 10m. Default: from the data.")] = None,
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="SERIES=FAMILY", help="Such as '*/flow=gamma'. Repeatable. Default: from the data."),
    ] = None,
    penalty: Annotated[PenaltyName | None, typer.Option(help="For hggm. Default: adaptive_lasso.")] = None,
    fdr: Annotated[
        float | None, typer.Option(metavar="SHARE", help="For granger: the false-discovery rate. Default: 0.05.")
    ] = None,
    form: Annotated[Literal["table", "json", "dot"], typer.Option("--format", help="Default: table.")] = "table",
    threads: Annotated[int | None, typer.Option(min=1, max=256, metavar="N", help="Default: one per core.")] = None,
) -> None:
    """Learn which series predict which, and at what lag.

    \b
    series                     --family
    a level                    gaussian, gamma or inverse_gaussian
    a count                    poisson, negative_binomial, binomial or gaussian
    a switch                   bernoulli
    text                       multinomial, with up to eight states
    often zero, such as rain   hurdle
    an angle                   circular; kind = "angle" in the config forces it
    a running total            that of its increments

    Example: grangerd graph stations.csv --format dot | dot -Tsvg > graph.svg
    """
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.graph.outputs import FORMATS
    from monitor.analysis.graph.run import graph_of, refuse_unused
    from monitor.executors import cores

    families = pairs("--family", family, "SERIES=FAMILY, such as rain=hurdle")
    inputs = load(files, config, start, end, table, untimed=True, skip_ignored=True)
    show_notes(inputs.notes)
    model = overlaid(inputs.settings.model, {"method": method, "lags": lags, "penalty": penalty, "fdr": fdr})
    refuse_unused(model.method, {"penalty": penalty, "fdr": fdr}, "--{option} needs --method {method}")
    settings = overlaid(inputs.settings, {"model": model, "step": step})
    with progress("Learning the graph") as update:
        learned = graph_of(inputs.readings, settings, families, threads or cores(), update, show_notes)
    sys.stdout.buffer.write(FORMATS[form](*learned).encode())
