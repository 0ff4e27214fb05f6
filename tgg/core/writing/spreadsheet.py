"""Writing CSV and Excel files in which no cell runs as a spreadsheet formula."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from tgg.core.base.errors import printable
from tgg.core.writing.files import atomic

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]\d+)?")


def as_text(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def as_typed(cell: str) -> str:
    """Undoes `as_text`, since files that we write come back to us."""
    return cell[1:].strip() if cell[:1] == "'" and FORMULA.match(cell, 1) else cell


def standard_output() -> TextIO:
    """As UTF-8 with line ends untouched, like a file of ours. Windows would change both."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    return sys.stdout


def append_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    shown = (lambda cell: cell and printable(as_text(cell))) if file.isatty() else as_text
    csv.writer(file).writerows(map(shown, row) for row in rows)


def save_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        append_rows(file, rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In one step, and with no guard."""
    with atomic(path) as draft:
        save_csv(draft, chain([header], rows))
