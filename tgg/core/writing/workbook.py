"""Writing an Excel file, a row at a time, in which text stays text."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError

# Excel's own limits, and the numbers that it would show as they are written.
SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 16_384, 32_767, 15
MOMENT = re.compile(r"(19|2\d)\d\d-\d\d-\d\d \d\d:\d\d:\d\d")
EXACT_NUMBER = re.compile(r"0|-?[1-9]\d{0,10}|-?(0|[1-9]\d*)\.\d*[1-9]", re.ASCII)
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
DATE_FORMATS = {datetime: "yyyy-mm-dd h:mm:ss", date: "yyyy-mm-dd", time: "h:mm:ss"}


def save_workbook(path: Path, place: object, rows: Iterable[Sequence[Any]], as_text: bool) -> None:
    """Scratch files go beside `path`. Where cells were read `as_text`, numbers and dates that lose
    nothing get their types.
    """
    from xlsxwriter import Workbook

    book = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    sheet = book.add_worksheet("predictions")
    sheet.freeze_panes(1, 0)
    formats = {kind: book.add_format({"num_format": text}) for kind, text in DATE_FORMATS.items()}
    for number, row in enumerate(rows):
        _check(place, number + 1, SHEET_ROWS, "rows")
        _check(place, len(row), SHEET_COLUMNS, "columns")
        for column, cell in enumerate(map(_typed, row) if as_text else row):
            if isinstance(cell, int | float | Decimal) and abs(float(cell)) < 10**EXACT_DIGITS:
                sheet.write(number, column, cell)
            elif isinstance(cell, date | time) and not getattr(cell, "tzinfo", None):
                shown = next(formats[kind] for kind in formats if isinstance(cell, kind))
                sheet.write_datetime(number, column, cell, shown)
            elif cell is not None and cell == cell and cell != "":
                text = NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], str(cell))
                _check(place, len(text), SHEET_CELL_CHARACTERS, "characters in a cell")
                sheet.write_string(number, column, text)
    book.close()


def _typed(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if len(cell) <= EXACT_DIGITS and EXACT_NUMBER.fullmatch(cell):
        return float(cell)
    if MOMENT.fullmatch(cell):
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
    return {"True": True, "False": False}.get(cell, cell)


def _check(place: object, found: int, most: int, what: str) -> None:
    if found > most:
        raise TggError(f"{place}: Excel holds at most {most:,} {what}. Write .csv or .parquet.")
