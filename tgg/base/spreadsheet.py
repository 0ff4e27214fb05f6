"""Writing CSV and Excel files in which no cell runs as a spreadsheet formula."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from tgg.base.errors import TggError, printable
from tgg.base.files import atomic

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]\d+)?")
# Excel's own limits, and the numbers that it would show as they are written.
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, DIGITS = 1_048_576, 16_384, 32_767, 15
MOMENT = re.compile(r"(19|2\d)\d\d-\d\d-\d\d \d\d:\d\d:\d\d")
EXACT_NUMBER = re.compile(r"0|-?[1-9]\d{0,10}|-?(0|[1-9]\d*)\.\d*[1-9]", re.ASCII)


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


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        append_rows(file, [header])
        append_rows(file, rows)
        file.flush()
        os.fsync(file.fileno())


def write_workbook(path: Path, place: str, rows: Iterable[Sequence[Any]], written: bool) -> None:
    """Where cells were `written` as text, numbers and dates that lose nothing get their types."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    sheet = (book := Workbook(write_only=True)).create_sheet("predictions")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if written and isinstance(value, str) and EXACT_NUMBER.fullmatch(value[: DIGITS + 1]):
            value = float(value) if len(value) <= DIGITS else value
        if written and isinstance(value, str) and MOMENT.fullmatch(value):
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if written and value in ("True", "False"):
            return value == "True"
        is_number = isinstance(value, int | float | Decimal) and abs(float(value)) < 10**DIGITS
        if is_number or (isinstance(value, date | time) and not getattr(value, "tzinfo", None)):
            return value
        if value is None or value != value or value == "":
            return None
        text = ILLEGAL_CHARACTERS_RE.sub(lambda found: printable(found[0]), str(value))
        check(len(text), CELL_CHARACTERS, "characters in a cell")
        own = WriteOnlyCell(sheet, text)
        own.data_type = "s"
        return own

    def check(found: int, most: int, what: str) -> None:
        if found > most:
            sheet.close()
            raise TggError(f"{place}: Excel holds at most {most:,} {what}. Write .csv or .parquet.")

    for count, row in enumerate(rows, 1):
        check(count, SHEET_ROWS, "rows")
        check(len(row), SHEET_COLUMNS, "columns")
        sheet.append(list(map(cell, row)))
    book.save(path)
