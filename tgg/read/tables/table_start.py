"""Where a table starts in its file: on which sheet, at which line, and with which separator."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import ROLES, Reading
from tgg.read.tables.cells import fold_name, shortened
from tgg.read.tables.delimited import ONE_COLUMN, csv_records
from tgg.read.tables.header import MOST_LISTED, most_columns
from tgg.read.tables.records import SEPARATORS, Record, sheet_records

HEADER_SEARCH_LINES = 50


@dataclass(frozen=True)
class Start:
    """A file's first lines. The header is the one `at`, and has that many `landmarks`."""

    top: list[Record]
    at: int | None = None
    landmarks: int = 0

    @property
    def width(self) -> int:
        return 0 if self.at is None else len(self.top[self.at][1])

    @property
    def above(self) -> int:
        """How many lines come before the rows, empty ones aside."""
        return (self.at or 0) + 1

    @property
    def is_plain(self) -> bool:
        """With rows below the header and only titles above, unlike a sheet of notes."""
        if self.at is None or self.at + 1 == len(self.top):
            return False
        return all(sum(map(bool, cells)) == 1 for _, cells in self.top[: self.at])

    def records(self, rest: Iterator[Record]) -> Iterator[Record]:
        return chain(self.top[self.at :], rest)


def find_start(records: Iterator[Record], landmarks: list[str]) -> Start:
    """Of the lines that hold a landmark, the one with the most; then the first of the widest."""
    keys, top, fits = set(map(fold_name, landmarks)), [], {}
    for at, (line, cells) in enumerate(islice(records, HEADER_SEARCH_LINES)):
        top.append((line, cells))
        fits[at] = (len(keys.intersection(map(fold_name, cells))), sum(map(bool, cells)), -at)
        if fits[at][1] > most_columns():
            break
    best = max(fits, key=fits.__getitem__, default=None)
    if best is None or not fits[best][0]:
        return Start(top)
    # A wider line below is data, such as a class called "name", unless the one above is a title.
    first = min(other for other in fits if fits[other][0] == fits[best][0])
    return Start(top, first if fits[first][1] > 1 else best, fits[best][0])


def find_separator(path: Path, landmarks: list[str], reading: Reading) -> str:
    """A column of texts that stands alone has none: its commas are the texts' own."""

    def start_with(separator: str) -> Start:
        with closing(csv_records(path, separator, reading, strict=False)) as records:
            return find_start(records, landmarks)

    starts = {separator: start_with(separator) for separator in SEPARATORS}
    start = starts[best := max(starts, key=lambda own: starts[own].width)]
    if start.at is None:  # The message then lists the columns.
        return max(starts, key=lambda own: len(_widest(starts[own])[1]))
    prose = map(fold_name, ["text", *reading.columns.get("text", [])])
    return (
        ONE_COLUMN if start.width == 1 and fold_name(start.top[start.at][1][0]) in prose else best
    )


def find_sheet(path: Path, sheets: list[Any], landmarks: list[str]) -> tuple[Any, Start]:
    """The one sheet with the table; of several, that called like the file, or the book's first."""
    starts = {}
    for sheet in sheets:
        with closing(sheet_records(path, sheet)) as records:
            starts[sheet] = find_start(records, landmarks)
    found = [sheet for sheet in sheets if starts[sheet].at is not None]
    if not found and len(sheets) == 1:
        raise no_header(path, landmarks, starts[sheets[0]])
    if not found and "label" in landmarks and (filled := [s for s in sheets if starts[s].top]):
        raise no_header(Path(f'{path}, sheet "{filled[0].title}"'), landmarks, starts[filled[0]])
    if not found:
        raise TggError(
            f"{path}: no header with a column {some(landmarks, 3)} was found on any of the sheets "
            f"{some(sheet.title for sheet in sheets)}. Name the columns in the table's first line."
        )

    def fit(sheet: Any) -> tuple[bool, int, bool, bool]:
        start, is_called = starts[sheet], fold_name(sheet.title) == fold_name(path.stem)
        return sheet.sheet_state == "visible", start.landmarks, is_called, start.is_plain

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
    return chosen, starts[chosen]


def no_header(path: Path, landmarks: list[str], start: Start) -> TggError:
    found, remedy = "The file is empty", "Name the columns in the first line"
    if start.top:
        line, cells = _widest(start)
        found = f"Line {line} has {some(map(shortened, cells), MOST_LISTED)}"
        if flags := [f"--{role}-column" for role in ROLES if role in landmarks]:
            remedy += f", and say which is which with {', '.join(flags)}"
    return TggError(
        f"{path}: no header with a column {some(landmarks, 3)} was found. {found}. {remedy}."
    )


def _widest(start: Start) -> Record:
    """The first line that is no title."""
    return next((own for own in start.top if sum(map(bool, own[1])) > 1), [*start.top, (1, [])][0])
