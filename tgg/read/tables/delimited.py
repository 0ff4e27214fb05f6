"""The lines of a CSV or tab-separated file, as lists of text.

Tab-separated files are mostly written with no quoting, and so is a single column of texts. There a
quotation mark quotes a cell only where the lines make no sense without that.
"""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import Reading
from tgg.read.tables.records import Records

ONE_COLUMN = "\x1f"
# A line's number, its cells, and the lines of the file that they were read from.
Parsed = tuple[int, list[str], list[str]]


def csv_records(path: Path, separator: str, reading: Reading, strict: bool = True) -> Records:
    """The lines that are not empty, each with its number."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    doubtful = []
    with reading.opened(path, newline="") as file:
        is_loose = separator in ("\t", ONE_COLUMN)
        found = _loose(file, separator) if is_loose else _quoted(path, file, separator, strict)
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


def _quoted(path: Path, file: Iterable[str], separator: str, strict: bool) -> Iterator[Parsed]:
    line, lines = 1, list[str]()
    reader = csv.reader(
        _noted(file, lines), delimiter=separator, skipinitialspace=True, strict=strict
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


def _loose(file: Iterator[str], separator: str) -> Iterator[Parsed]:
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
                    csv.reader(_noted(remaining(), ahead), delimiter=separator, strict=True)
                )
            joins = quoted and (len(ahead) > 1 or len(quoted) < len(cells))
            if quoted and not (joins and _are_rows(ahead, separator, width)):
                cells, lines = quoted, ahead
            waiting.extendleft(reversed(ahead[len(lines) :]))
        yield line, cells, lines
        line, width = line + len(lines), max(width, len(cells))


def _noted(lines: Iterable[str], seen: list[str]) -> Iterator[str]:
    for text in lines:
        seen.append(text)
        yield text


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    return width > 1 and all(own.count(separator) + 1 == width for own in lines if own.strip())


def _may_be_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    if separator in ("\t", ONE_COLUMN):
        return len(cells) == 1 or any("\t" in cell for cell in cells)
    return len(lines) > 2 and _are_rows(lines, separator, len(cells))
