"""Where a table starts in its file: the header, below any titles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tgg.core.base.errors import TggError, some
from tgg.core.base.reading import ROLES
from tgg.read.tables.cells import fold_name, shortened
from tgg.read.tables.header import MOST_COLUMNS_SHOWN, most_columns
from tgg.read.tables.records import Record

HEADER_SEARCH_LINES = 50


@dataclass(frozen=True)
class TableStart:
    """A file's first lines. The one `at` is the header, and `matches` that many known names."""

    top: list[Record]
    at: int | None = None
    matches: int = 0

    @property
    def header(self) -> list[str]:
        return [] if self.at is None else self.top[self.at][1]

    @property
    def first_row(self) -> Record:
        """The first line that is no title, to show where no header is found."""
        rows = [(line, cells) for line, cells in self.top if sum(map(bool, cells)) > 1]
        return (rows or self.top or [(1, [])])[0]

    @property
    def above(self) -> int:
        """How many lines come before the rows, empty ones aside."""
        return (self.at or 0) + 1

    @property
    def is_plain(self) -> bool:
        """Whether rows lie below the header and only titles above, unlike on a sheet of notes."""
        if self.at is None or self.at + 1 == len(self.top):
            return False
        return all(sum(map(bool, cells)) == 1 for _, cells in self.top[: self.at])

    def records(self, rest: Iterator[Record]) -> Iterator[Record]:
        return chain(self.top[self.at :], rest)


def find_start(records: Iterator[Record], header_names: list[str]) -> TableStart:
    """Find the header: the line with most of the names, and of those the first of the widest."""
    keys, top, fits = set(map(fold_name, header_names)), [], {}
    for at, (line, cells) in enumerate(islice(records, HEADER_SEARCH_LINES)):
        top.append((line, cells))
        fits[at] = (len(keys.intersection(map(fold_name, cells))), sum(map(bool, cells)), -at)
        if fits[at][1] > most_columns():
            break
    best = max(fits, key=fits.__getitem__, default=None)
    if best is None or not fits[best][0]:
        return TableStart(top)
    # A wider line below is data, such as a class called "name", unless the one above is a title.
    first = min(other for other in fits if fits[other][0] == fits[best][0])
    return TableStart(top, first if fits[first][1] > 1 else best, fits[best][0])


def no_header(path: Path, header_names: list[str], start: TableStart) -> TggError:
    found, remedy = "The file is empty", "Name the columns in the first line"
    if start.top:
        line, cells = start.first_row
        found = f"Line {line} has {some(map(shortened, cells), MOST_COLUMNS_SHOWN)}"
        if flags := [f"--{role}-column" for role in ROLES if role in header_names]:
            remedy += f", and say which is which with {', '.join(flags)}"
    return TggError(
        f"{path}: no header with a column {some(header_names, 3)} was found. {found}. {remedy}."
    )
