"""The log: one line per event on stderr, whatever the text in it."""

import logging
import os
import sys
import traceback

from connectors.core.times import iso
from monitor.outputs.display import printable

_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class LineFormatter(logging.Formatter):
    """The journal adds the time itself, and reads the priority from a prefix."""

    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        text = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            places = " < ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in reversed(frames))
            text += f": {type(error).__name__}: {error} ({places})"
        if self._journal:
            return f"<{_PRIORITY.get(record.levelno, 2)}>{printable(text)}"
        return f"{iso(int(record.created) * 1000)} {record.levelname.lower():7} {printable(text)}"


def _stderr_is_journal() -> bool:
    stream = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(_stderr_is_journal()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for own in ("monitor", "connectors"):
        logging.getLogger(own).setLevel(logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns each time a long tick overlaps the next
