"""`grangerd backtest`"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from connectors.core.exceptions import InputError
from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, Scheduler, StoredConfig, To, Visits, progress, show_notes, table_options
from monitor.outputs.display import number, plural

if TYPE_CHECKING:
    from monitor.engine.views import Backtest


@table_options
def backtest(
    table: TableSettings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html, the scores and the alerts.")],
    files: Files = None,
    train: Annotated[int | None, typer.Option(metavar="N", help="The first N steps only teach.")] = None,
    step: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 5m. Default: from the data.")] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="N", help="False alerts per 100 series per week. Default: 1.")
    ] = None,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    warm: Annotated[
        bool, typer.Option("--warm", help="Leave the history and the models to the stopped daemon of --config.")
    ] = False,
    visits: Visits = None,
    scheduler: Scheduler = None,
) -> None:
    """Show what the daemon would have alerted on in your history.

    Example: grangerd backtest loggers/*.csv --out trial
    """
    if warm and (not config or step or end or visits or budget is not None):
        raise InputError(
            "--warm needs --config, and works with its settings up to now: no --step, --budget, --visits or --to"
        )

    from monitor.allocator import keep_freed
    from monitor.analysis.backtest.outputs import prepare_folder, write_outputs
    from monitor.analysis.backtest.run import adjusted, replayable, run_backtest
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.common.visits import marks_for

    keep_freed()
    inputs = load(files, config, start, end, table)
    readings, daemon, settings = inputs.readings, inputs.config, adjusted(inputs.settings, step=step, budget=budget)
    prepare_folder(out, [*(files or ()), *filter(None, [visits])])
    marks, unmatched = marks_for(inputs, visits, table)
    notes, scheduler = [*inputs.notes, *unmatched], scheduler or (daemon.scheduler if daemon else None)
    with ExitStack() as stack:
        store = None
        if warm and daemon:
            from monitor.analysis.backtest.warm import daemons_store, leave_models, take_in

            store, settings = stack.enter_context(daemons_store(daemon)), daemon.engine
            readings, refusals = take_in(store, daemon, readings, from_files=bool(files))
            notes += refusals
        readings, left_out = replayable(readings)
        show_notes(notes := [*notes, *left_out])
        with progress("Replaying") as update:
            result = run_backtest(
                readings, settings, train=train, marks=marks, scheduler=scheduler, progress=update, save=warm
            )
        write_outputs(result, out, files or (), settings, notes, marks)
        _summarise(result, out)
        if store:
            leave_models(store, result.saved)
            print(f"The daemon will start from these models, saved in {store.folder}")


def _summarise(result: "Backtest", out: Path) -> None:
    from monitor.outputs.web.backtest_report import alerts_per_week, unwatched

    weekly = alerts_per_week(result)
    rate = f" ({number(weekly, 2)} a week)" if weekly else ""
    show_notes(filter(None, [unwatched(result)]))
    print(
        f"{plural(len(result.alerts), 'alert')}{rate} in {plural(len(result.time), 'step')} of "
        f"{plural(len(result.snapshot.series), 'series')}. See {out / 'report.html'}"
    )
