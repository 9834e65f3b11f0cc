"""Printing. Results go to stdout and everything else to stderr; users' text is never read as markup."""

import json
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from qarr.text.sanitization import sanitize_text

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_stdout(text: str = "") -> None:
    stdout.print(sanitize_text(text), soft_wrap=True)


def print_stderr(text: str) -> None:
    stderr.print(sanitize_text(text), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(sanitize_text(name), overflow="fold")
    for row in rows:
        table.add_row(*(sanitize_text(str(cell)) for cell in row))
    stdout.print(table)


class LogHandler(logging.Handler):
    """Prints the library's log records to stderr. A record with `notice` set is not labelled as a warning."""

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING and not getattr(record, "notice", False)
        print_stderr(("Warning: " if is_warning else "") + record.getMessage())
