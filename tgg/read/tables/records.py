"""The lines of a sheet or of JSON Lines, as lists of text; and quick counts of a file's rows."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading
from tgg.read.tables.cells import Null, cell_text

SEPARATORS = ",;\t|"
PADDING = f"{SEPARATORS} \ufeff\0".encode()
BLOCK_BYTES = 1 << 22
SHEET_VALUE = re.compile(rb"<v>[^<]|</is>")
Record = tuple[int, list[str]]
Records = Generator[Record, None, None]


def count_csv_rows(path: Path, above: int, most: int) -> int:
    """Without parsing, less the `above` that are title and header. Stops once past `most`."""
    rows, quoted, last = -above, False, b""
    with path.open("rb") as file:
        while rows <= most and (block := file.read(BLOCK_BYTES)):
            parts = block.split(b'"')
            # A quoted cell becomes one letter, whatever line ends it holds.
            text = last.strip(PADDING)[:1] + b"q".join(parts[quoted::2])
            quoted ^= len(parts) % 2 == 0
            *lines, last = text.replace(b"\r", b"\n").split(b"\n")
            last += b"q" * quoted
            rows += sum(1 for line in lines if line.lstrip(PADDING))
    return rows + bool(last.strip(PADDING))


def json_records(path: Path, reading: Reading) -> Records:
    """First a header of every key. A list or an object stays as it was written."""
    keys = list({key: None for _, row in _json_rows(path, reading) for key in row})
    if not any(map(str.strip, keys)):
        raise TggError(f"{path}: there are no rows. Give one JSON object a line.")
    yield 1, keys
    for line, row in _json_rows(path, reading):
        cells = [
            json.dumps(own, ensure_ascii=False) if isinstance(own, list | dict) else cell_text(own)
            for own in map(row.get, keys)
        ]
        # Half of a surrogate pair, as a cut-off emoji leaves, can be written to no file.
        cells = [cell.encode(errors="replace").decode() for cell in cells]
        yield line, [Null() if row.get(k) is None else c for k, c in zip(keys, cells, strict=True)]


def _json_rows(path: Path, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    with reading.opened(path) as file:
        for line, text in enumerate(file, 1):
            try:
                row = json.loads(text, strict=False) if text.strip() else {}
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise TggError(
                    f"{path}, line {line}: it is not a whole JSON object. Give one a line, such as "
                    '{"text": "...", "label": "..."}.'
                )
            if row:
                yield line, row


@contextmanager
def workbook_sheets(path: Path) -> Iterator[list[Any]]:
    from openpyxl import load_workbook

    with _damage_named(path):
        book = load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        yield book.worksheets


def sheet_records(path: Path, sheet: Any) -> Records:
    with _damage_named(path):
        sheet.reset_dimensions()
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = [cell_text(value) for value in row]
            if any(map(str.strip, cells)):
                yield line, cells


def count_sheet_rows(path: Path, sheet: Any, above: int, most: int) -> int:
    """From the sheet's XML, since its stated size may be false and parsing it is slow."""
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
