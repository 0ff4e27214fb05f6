"""The reader of CSV and tab-separated files.

Tab-separated files are mostly written with no quoting, and so is a single column of texts. There a
quotation mark quotes a cell only where the lines make no sense without that.
"""

import csv
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import Reading
from tgg.read.tables.cells import Notation, fold_name
from tgg.read.tables.records import BLOCK_BYTES, Record, TextRows
from tgg.read.tables.table_start import find_start, no_header

SEPARATORS = ",;\t|"
ONE_COLUMN = "\x1f"  # The separator of a file that has none.
PADDING_BYTES = f"{SEPARATORS} \ufeff\0".encode()
# A line's number, its cells, and the lines of the file that they were read from.
Parsed = tuple[int, list[str], list[str]]


@contextmanager
def open_delimited(path: Path, header_names: list[str], reading: Reading) -> Iterator[TextRows]:
    separator = _find_separator(path, header_names, reading)
    with closing(_records(path, separator, reading)) as records:
        start = find_start(records, header_names)
        if start.at is None:
            raise no_header(path, header_names, start)
        count_rows = partial(_count_rows, path, start.above)
        yield TextRows(start.records(records), Notation(separator), count_rows)


def _find_separator(path: Path, header_names: list[str], reading: Reading) -> str:
    """Find the separator that gives the widest header. A lone column of texts has none."""
    starts = {}
    for separator in SEPARATORS:
        with closing(_records(path, separator, reading, strict=False)) as records:
            starts[separator] = find_start(records, header_names)
    best = max(starts, key=lambda separator: len(starts[separator].header))
    if not (header := starts[best].header):  # The message then lists the columns.
        return max(starts, key=lambda separator: len(starts[separator].first_row[1]))
    text_columns = map(fold_name, ["text", *reading.names_of("text")])
    return ONE_COLUMN if len(header) == 1 and fold_name(header[0]) in text_columns else best


def _count_rows(path: Path, above: int, most: int) -> int:
    """Count rows without parsing, less the lines `above` them. Stop once past `most`."""
    rows, quoted, last = -above, False, b""
    with path.open("rb") as file:
        while rows <= most and (block := file.read(BLOCK_BYTES)):
            parts = block.split(b'"')
            # A quoted cell becomes one letter, whatever line ends it holds.
            text = last.strip(PADDING_BYTES)[:1] + b"q".join(parts[quoted::2])
            quoted ^= len(parts) % 2 == 0
            *lines, last = text.replace(b"\r", b"\n").split(b"\n")
            last += b"q" * quoted
            rows += sum(1 for line in lines if line.lstrip(PADDING_BYTES))
    return rows + bool(last.strip(PADDING_BYTES))


def _records(
    path: Path, separator: str, reading: Reading, strict: bool = True
) -> Generator[Record, None, None]:
    """Yield the lines that are not empty, each with its number."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    doubtful = []
    with reading.opened(path, newline="") as file:
        is_loose = separator in ("\t", ONE_COLUMN)
        found = (
            _parse_loosely(file, separator)
            if is_loose
            else _parse_quoted(path, file, separator, strict)
        )
        for line, cells, lines in found:
            if len(lines) > 1 and _may_be_rows(lines, cells, separator):
                doubtful.append(f"{line} to {line + len(lines) - 1}")
            # pandas writes a blank text so, where it is a row's only cell.
            if any(map(str.strip, cells)) or (separator == ONE_COLUMN and lines[0].strip() == '""'):
                yield line, cells
    if doubtful and strict:
        warn(
            f"{path}: quotation marks join lines {doubtful[0]} into one row ({len(doubtful):,} "
            "such rows in all). If each line is a row of its own, remove the marks."
        )


def _parse_quoted(
    path: Path, file: Iterable[str], separator: str, strict: bool
) -> Iterator[Parsed]:
    line, lines = 1, list[str]()
    reader = csv.reader(
        _recording(file, lines), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        for cells in reader:
            yield line, cells, lines
            line = reader.line_num + 1
            lines.clear()
    except csv.Error as error:
        problem = "a quotation mark opens a cell, but does not close at its end"
        remedy = "Close or remove it"
        if "field limit" in str(error):
            problem = f"a cell is past the limit of {limits.CELL_CHARACTERS:,} characters"
            remedy = "Shorten it, or close its quotation mark"
        if strict:
            raise TggError(f"{path}, line {line}: {problem}. {remedy}.") from None


def _parse_loosely(file: Iterator[str], separator: str) -> Iterator[Parsed]:
    """Split lines, taking a quotation mark as text unless the row needs it to quote."""
    waiting: deque[str] = deque()

    def remaining() -> Iterator[str]:
        while text := waiting.popleft() if waiting else next(file, ""):
            yield text

    line, width = 1, 0
    for text in remaining():
        cells, lines = text.rstrip("\r\n").split(separator), [text]
        if any(cell.startswith('"') for cell in cells):
            waiting.appendleft(text)
            ahead, quoted = list[str](), None
            with suppress(csv.Error):
                quoted = next(
                    csv.reader(_recording(remaining(), ahead), delimiter=separator, strict=True)
                )
            joins = quoted and (len(ahead) > 1 or len(quoted) < len(cells))
            if quoted and not (joins and _are_rows(ahead, separator, width)):
                cells, lines = quoted, ahead
            waiting.extendleft(reversed(ahead[len(lines) :]))
        yield line, cells, lines
        line, width = line + len(lines), max(width, len(cells))


def _recording(lines: Iterable[str], seen: list[str]) -> Iterator[str]:
    for text in lines:
        seen.append(text)
        yield text


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    return width > 1 and all(line.count(separator) + 1 == width for line in lines if line.strip())


def _may_be_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether lines that quotation marks join could each be a row."""
    if separator in ("\t", ONE_COLUMN):
        return len(cells) == 1 or any("\t" in cell for cell in cells)
    has_paragraphs = not all(map(str.strip, lines))
    return len(lines) > 2 and not has_paragraphs and _are_rows(lines, separator, len(cells))
