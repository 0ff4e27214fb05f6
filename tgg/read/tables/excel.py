"""The reader of Excel workbooks."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import Reading
from tgg.read.tables.cells import cell_text, fold_name
from tgg.read.tables.records import BLOCK_BYTES, Record, TextRows
from tgg.read.tables.table_start import find_start, no_header

SHEET_VALUE = re.compile(rb"<v>[^<]|</is>")


@contextmanager
def open_excel(path: Path, header_names: list[str], reading: Reading) -> Iterator[TextRows]:
    from openpyxl import load_workbook

    with _damage_named(path):
        book = load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        sheet = _find_sheet(path, book.worksheets, header_names)
        with closing(_records(path, sheet)) as records:
            start = find_start(records, header_names)
            count_rows = partial(_count_rows, path, sheet, start.above)
            yield TextRows(start.records(records), count_rows=count_rows)


def _find_sheet(path: Path, sheets: list[Any], header_names: list[str]) -> Any:
    """Find the sheet with the table: of several, the one called like the file, or the first."""
    starts = {}
    for sheet in sheets:
        with closing(_records(path, sheet)) as records:
            starts[sheet] = find_start(records, header_names)
    found = [sheet for sheet in sheets if starts[sheet].at is not None]
    if not found and len(sheets) == 1:
        raise no_header(path, header_names, starts[sheets[0]])
    if not found and "label" in header_names and (filled := [s for s in sheets if starts[s].top]):
        raise no_header(Path(f'{path}, sheet "{filled[0].title}"'), header_names, starts[filled[0]])
    if not found:
        raise TggError(
            f"{path}: no header with a column {some(header_names, 3)} was found on any of the "
            f"sheets {some(sheet.title for sheet in sheets)}. Name the columns in the table's "
            "first line."
        )

    def fit(sheet: Any) -> tuple[bool, int, bool, bool]:
        start, is_called = starts[sheet], fold_name(sheet.title) == fold_name(path.stem)
        return sheet.sheet_state == "visible", start.matches, is_called, start.is_plain

    chosen = max(found, key=fit)
    if chosen is not sheets[0] and len(tied := [s for s in found if fit(s) == fit(chosen)]) > 1:
        raise TggError(
            f"{path}: the sheets {some(sheet.title for sheet in tied)} each hold a table. "
            f'Move the right one to the front, or call it "{path.stem}".'
        )
    if others := [s.title for s in found if s is not chosen and s.sheet_state == "visible"]:
        warn(
            f'{path}: the sheet "{chosen.title}" is read, and {some(others)} left out. '
            f'To read another, call it "{path.stem}".'
        )
    return chosen


def _records(path: Path, sheet: Any) -> Generator[Record, None, None]:
    from openpyxl.utils.escape import unescape

    with _damage_named(path):
        sheet.reset_dimensions()
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = [unescape(cell_text(value)) for value in row]  # A return is stored as _x000D_.
            if any(map(str.strip, cells)):
                yield line, cells


def _count_rows(path: Path, sheet: Any, above: int, most: int) -> int:
    """Count rows in the sheet's XML, since its stated size may be false and parsing it is slow."""
    rows, rest = -above, b""
    with _damage_named(path), ZipFile(path) as book, book.open(sheet._worksheet_path) as file:
        while rows <= most and (block := file.read(BLOCK_BYTES)):
            *whole, rest = (rest[-BLOCK_BYTES:] + block).split(b"</row>")
            rows += sum(1 for row in whole if SHEET_VALUE.search(row))
    return rows


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # openpyxl raises many kinds, by where the damage lies.
        raise TggError(f"{path}: it is damaged, or not an Excel file. Save it again.") from None
