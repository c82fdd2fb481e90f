"""The folder that a job's results go to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from connectors.core.exceptions import InputError
from monitor.store.atomic import cause_of


def check_folder(folder: Path, outputs: Iterable[str], inputs: Iterable[Path]) -> None:
    """Make `folder`. Fail now, not after a long run, if the files named `outputs` cannot go there."""
    targets = {(folder / name).resolve() for name in outputs}
    for file in inputs:
        if file.resolve() in targets:
            raise InputError(f"{file}: the results would overwrite this input; choose another folder for them")
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=folder).cleanup()


def check_file(target: Path, inputs: Iterable[Path]) -> None:
    """Fail now, not after a long run, if the results cannot go to `target`. It is not touched."""
    with writing_to(target):
        if target.exists() and any(one.exists() and target.samefile(one) for one in inputs):
            raise InputError(f"{target}: the results would overwrite this input; choose another file for them")
        if not target.exists():
            TemporaryDirectory(dir=target.parent).cleanup()
        elif target.is_file() or target.is_dir():
            target.open("ab").close()


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot write the results there: {cause_of(error)}") from None
