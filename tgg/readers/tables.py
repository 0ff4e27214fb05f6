"""Tables as people save them (CSV, Excel or Parquet), read a chunk at a time."""

import csv
import re
import unicodedata
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgg.base import limits
from tgg.base.errors import TggError, did_you_mean, some
from tgg.base.vectors import Array

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
CHUNK_CELLS = 500_000
COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
INDEX_COLUMN = re.compile(r"|unnamed: \d+|__index_level_\d+__")
Record = tuple[int, list[str]]


def fold_text(text: str) -> str:
    """Without letter case, and with accents composed: macOS stores them apart."""
    return unicodedata.normalize("NFC", text.casefold())


def fold_name(name: str) -> str:
    """The form in which names are compared."""
    return fold_text(" ".join(name.replace("_", " ").split()))


@dataclass
class Notation:
    """What a file has shown so far of how it writes decimals."""

    separator: str = ","
    comma: bool = False
    point: bool = False


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. `cells` is a matrix of text, or typed columns."""

    path: str
    unit: str
    lines: Array
    names: list[str]
    cells: Array | pa.Table
    positions: dict[str, int]
    notation: Notation = field(default_factory=Notation)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return fold_name(name) in self.positions

    def others(self, reserved: Collection[str]) -> list[str]:
        return [self.names[at] for key, at in self.positions.items() if key not in reserved]

    def error(self, row: int, problem: str) -> TggError:
        return TggError(f"{self.path}, {self.unit} {self.lines[row]}: {problem}")

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self]:
            hint = did_you_mean(missing[0], self.names) if len(missing) == 1 else ""
            raise TggError(
                f"{self.path}, header: there is no column {some(missing)}. "
                f"Add it, or rename one of {some(self.others(()))}.{hint}"
            )

    def text(self, name: str) -> list[str]:
        at = self.positions[fold_name(name)]
        if isinstance(self.cells, np.ndarray):
            return [cell.strip() for cell in self.cells[:, at]]
        return [_as_text(value).strip() for value in self.cells.column(at).to_pylist()]

    def keys(self, name: str) -> list[Any]:
        """A column of ids: whole numbers where the file types them so, else text."""
        if isinstance(self.cells, pa.Table):
            column = self.cells.column(self.positions[fold_name(name)])
            if pa.types.is_integer(column.type):
                return column.to_pylist()
        return self.text(name)

    def numbers(self, names: Sequence[str]) -> Array:
        """Those columns as a matrix with no blanks."""
        at = [self.positions[fold_name(name)] for name in names]
        try:
            with np.errstate(over="ignore"):
                if isinstance(self.cells, np.ndarray):
                    matrix = self.cells[:, at].astype(np.float32)
                else:
                    columns = [self.cells.column(i).to_numpy() for i in at]
                    matrix = np.array(columns, np.float32).T
            if np.isfinite(matrix).all() and not self.notation.comma:
                return matrix
        except (ValueError, TypeError):
            pass
        cells = [self.text(name) for name in names]
        matrix = self.parse(cells).T
        if np.isnan(matrix).any():
            row, column = np.argwhere(np.isnan(matrix))[0]
            cell = cells[column][row]
            problem = f'"{cell[:40]}", which is not a usable number' if cell else "blank"
            raise self.error(
                row, f'column "{names[column]}" is {problem}. Enter a number, or remove the column.'
            )
        return matrix

    def parse(self, columns: list[list[str]]) -> Array:
        """(columns, rows), with NaN for whatever is not a finite number."""
        notation = self.notation
        cells = [(row, cell) for column in columns for row, cell in enumerate(column)]
        commas = [(row, cell) for row, cell in cells if COMMA_NUMBER.fullmatch(cell)]
        points = [(row, cell) for row, cell in cells if "." in cell and _number(cell) is not None]
        notation.point |= bool(points)
        if (commas or notation.comma) and notation.point:
            row, cell = min(filter(None, [commas, points]), key=len)[0]
            raise self.error(
                row,
                f'"{cell}" is ambiguous, as the file has numbers with commas and with points. '
                "Use one decimal mark, and no thousands separator.",
            )
        if commas and not notation.comma:
            if notation.separator != ";" and all(THOUSANDS.fullmatch(cell) for _, cell in commas):
                raise self.error(
                    commas[0][0],
                    f'the comma in "{commas[0][1]}" may mark decimals or thousands. '
                    "Use a decimal point, and no thousands separator.",
                )
            notation.comma = True
        values = [
            _number(cell.replace(",", ".") if COMMA_NUMBER.fullmatch(cell) else cell)
            for _, cell in cells
        ]
        return np.array(values, np.float32).reshape(len(columns), len(self))


def read_chunks(path: Path, landmarks: Collection[str], whole: bool = False) -> Iterator[Chunk]:
    """The header is the first line with one of `landmarks` in it; what is above is a title."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise TggError(f"{path}: this kind of file cannot be read. Save it as .csv or .parquet.")
    path.stat()
    reader = _parquet_chunks if suffix == ".parquet" else _text_chunks
    found = False
    for chunk in reader(path, list(landmarks), whole):
        found = True
        yield chunk
    if not found:
        raise TggError(f"{path}: there are no rows below the header. Add some.")


def frame_chunk(place: str, table: pa.Table, first: int = 1) -> Chunk:
    names = [name.strip() for name in table.column_names]
    lines = np.arange(first, first + len(table))
    return Chunk(place, "row", lines, names, table, _positions(f"{place}, header", names))


def _positions(place: str, names: list[str]) -> dict[str, int]:
    limits.check(place, "columns", len(names), limits.COLUMNS + 16)
    positions: dict[str, int] = {}
    for at, name in enumerate(names):
        if (
            not INDEX_COLUMN.fullmatch(name.lower())
            and positions.setdefault(fold_name(name), at) != at
        ):
            raise TggError(f'{place}: there are two columns called "{name}". Rename one.')
    return positions


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if abs(value) < 3e38 else None


def _as_text(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _parquet_chunks(path: Path, _landmarks: list[str], whole: bool) -> Iterator[Chunk]:
    try:
        # Buffered, so that one huge row group is not read at once.
        with pq.ParquetFile(path, buffer_size=1 << 15, pre_buffer=False) as file:
            rows, columns = file.metadata.num_rows, len(file.schema_arrow.names)
            size = max(1, rows if whole else 8 * CHUNK_CELLS // max(columns, 1))
            first = 1
            for batch in file.iter_batches(size, use_threads=False):
                yield frame_chunk(str(path), pa.Table.from_batches([batch]), first)
                first += len(batch)
    except (pa.ArrowException, OSError):
        raise TggError(f"{path}: it is damaged, or not a Parquet file. Save it again.") from None


def _text_chunks(path: Path, landmarks: list[str], whole: bool) -> Iterator[Chunk]:
    keys = set(map(fold_name, landmarks))
    if path.suffix.lower() == ".xlsx":
        notation, source = Notation(), _sheet_records(path)
    else:
        notation = Notation(_separator(path, keys))
        source = _csv_records(path, notation.separator)
    with closing(source):
        records = (record for record in source if any(map(str.strip, record[1])))
        top = list(islice(records, HEADER_SEARCH_LINES))
        at = _header_at(top, keys)
        if at is None:
            start = f"Line {top[0][0]} has {some(top[0][1], 4)}" if top else "The file is empty"
            raise TggError(
                f"{path}: no header with a column {some(landmarks, 3)} was found. {start}. "
                "Name the columns in the first line."
            )
        header_line, header = top[at]
        names = [name.strip() for name in header]
        positions = _positions(f"{path}, line {header_line}", names)
        body = chain(top[at + 1 :], records)
        size = limits.CLASSES + 1 if whole else max(1, CHUNK_CELLS // len(names))
        while batch := list(islice(body, size)):
            cells = np.array([_padded(path, record, names) for record in batch], object)
            lines = np.array([line for line, _ in batch])
            yield Chunk(str(path), "line", lines, names, cells, positions, notation)


def _padded(path: Path, record: Record, names: list[str]) -> list[str]:
    line, cells = record
    if len(cells) == len(names) and names[-1]:
        return cells
    named = max(at for at, name in enumerate(names) if name) + 1
    if any(map(str.strip, cells[named:])):
        raise TggError(
            f"{path}, line {line}: there are more cells than the header's {named} columns. "
            "Name every column, and quote any cell that holds the separator."
        )
    return (cells + [""] * len(names))[: len(names)]


def _header_at(records: list[Record], keys: set[str]) -> int | None:
    """Of the lines that hold a landmark, the one with the most; then the first of the widest."""
    fits = {
        at: (len(keys.intersection(map(fold_name, cells))), sum(map(bool, cells)), -at)
        for at, (_, cells) in enumerate(records)
    }
    at = max(fits, key=fits.__getitem__, default=None)
    if at is None or not fits[at][0]:
        return None
    # A wider line below is data, such as a class called "name", unless the one above is a title.
    first = min(other for other in fits if fits[other][0] == fits[at][0])
    return first if fits[first][1] > 1 else at


def _separator(path: Path, keys: set[str]) -> str:
    def header_width(separator: str) -> int:
        with closing(_csv_records(path, separator, strict=False)) as records:
            top = list(islice(records, HEADER_SEARCH_LINES))
        at = _header_at(top, keys)
        return 0 if at is None else len(top[at][1])

    return max(SEPARATORS, key=header_width)


def _csv_records(path: Path, separator: str, strict: bool = True) -> Generator[Record, None, None]:
    line = 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except UnicodeDecodeError:
            raise TggError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from None
        except csv.Error:
            if strict:
                raise TggError(
                    f"{path}, line {line}: a quotation mark opens a cell, but does not close at "
                    "its end. Close or remove it."
                ) from None


def _sheet_records(path: Path) -> Generator[Record, None, None]:
    from openpyxl import load_workbook

    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            sheet = book.worksheets[0]
            sheet.reset_dimensions()
            for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
                yield line, [_as_text(value) for value in row]
    except Exception:  # openpyxl raises many kinds, by where the damage lies.
        raise TggError(f"{path}: it is damaged, or not an Excel file. Save it again.") from None
