"""The lines of a CSV file or of a workbook's sheet, as lists of text; and quick counts of them."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tgg.base import limits
from tgg.base.errors import TggError
from tgg.readers.tables.cells import cell_text

SEPARATORS = ",;\t|"
PADDING = f"{SEPARATORS} \ufeff".encode()
BLOCK_BYTES = 1 << 22
SHEET_VALUE = re.compile(rb"<v>[^<]|</is>")
Record = tuple[int, list[str]]
Records = Generator[Record, None, None]


def csv_records(path: Path, separator: str, strict: bool = True) -> Records:
    """The lines that are not empty, each with its number."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    line = 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except UnicodeDecodeError:
            raise TggError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from None
        except csv.Error as error:
            problem = "a quotation mark opens a cell, but does not close at its end"
            remedy = "Close or remove it"
            if "field limit" in str(error):
                problem = f"a cell is past the limit of {limits.CELL_CHARACTERS:,} characters"
                remedy = "Shorten it, or close its quotation mark"
            if strict:
                raise TggError(f"{path}, line {line}: {problem}. {remedy}.") from None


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
