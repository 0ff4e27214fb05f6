"""Writing CSV in which no cell runs as a spreadsheet formula."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from tgg.base.files import atomic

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
    csv.writer(file).writerows([as_text(cell) for cell in row] for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        append_rows(file, [header])
        append_rows(file, rows)
        file.flush()
        os.fsync(file.fileno())
