"""Writing CSV and Excel files in which no cell runs as a spreadsheet formula."""

import codecs
import csv
import io
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TextIO

from tgg.core.base.errors import printable

BLOCK_BYTES = 1 << 22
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
    """For people, who may open it in Excel. A scratch file goes beside `path`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        append_rows(file, rows)
    with path.open("rb") as written:
        if all(block.isascii() for block in iter(partial(written.read, BLOCK_BYTES), b"")):
            return
        written.seek(0)
        with (marked := path.with_name(f"{path.name}.marked")).open("wb") as copy:
            copy.write(codecs.BOM_UTF8)
            shutil.copyfileobj(written, copy)
    marked.replace(path)


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """What `save_csv` writes. Excel reads UTF-8 only after a byte order mark. Some programs stumble
    over that, so a file that is all ASCII has none.
    """
    append_rows(sheet := io.StringIO(), rows)
    text = sheet.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")
