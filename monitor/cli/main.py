"""The `grangerd` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from connectors.core.exceptions import InputError
from monitor.cli.processor import check_processor
from monitor.outputs.display import printable
from monitor.store.omissions import anything_omitted

# Each module has the command as a function of its own name, which imports heavy libraries only when it runs.
COMMANDS = (
    "service.demo", "discover", "service.check", "service.run", "service.status", "backtest", "clean", "health",
    "graph", "cluster", "similar", "export", "marks.ignore", "marks.accept", "marks.visit", "service.test_alert",
)  # fmt: skip


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"grangerd {version('grangerd')}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")]


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def grangerd(version: _Version = False) -> None:
        """Learn which sensors predict which, and name the one that is lying.

        Example: grangerd demo
        """

    modules = {module.rpartition(".")[2]: f"monitor.cli.{module}" for module in COMMANDS}
    asked = [name for name in modules if arguments[:1] == [name.replace("_", "-")]]
    for name in asked or modules:
        app.command()(getattr(import_module(modules[name]), name))
    return app


def main() -> None:
    # The matrices are small: a BLAS pool would only spin. Parallel work goes through the executor.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    # Loading the libraries makes many objects and no garbage, so the usual frequent collections only waste time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # and so does the last one
    try:
        check_processor()
        _app(sys.argv[1:])(prog_name="grangerd")
    except SystemExit as ending:
        if not ending.code and anything_omitted():
            sys.exit("grangerd: the store is damaged, so the result is not complete")
        raise
    except InputError as error:
        print(printable(f"grangerd: {error}"), file=sys.stderr)
        sys.exit(2)
