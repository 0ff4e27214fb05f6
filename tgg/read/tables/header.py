"""A table's columns by name. A column of lists stands as one column for each of its numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.read.tables.cells import fold_name, shortened
from tgg.read.tables.list_columns import list_length

INDEX_COLUMN = re.compile(r"|unnamed: \d+|__index_level_\d+__")
NEVER_NUMBERS = ("id", "name", "label", "labels", "split", "group", "path", "text")
MOST_LISTED = 24  # Of a table's columns, in a message.
MOST_COLUMNS_BESIDE_FEATURES = 16


@dataclass(frozen=True)
class Source:
    """Where a column's cells are: at a position in the file, and perhaps within its lists."""

    name: str
    at: int
    item: int | None = None
    list_name: str = ""
    list_length: int = 0


# By folded name.
Header = dict[str, Source]


def most_columns() -> int:
    return limits.COLUMNS + MOST_COLUMNS_BESIDE_FEATURES


def check_width(place: str, columns: int) -> None:
    if columns > most_columns():
        limits.check(place, "columns", columns, limits.COLUMNS)


def read_header(place: str, names: Sequence[str], firsts: Sequence[object]) -> Header:
    """`firsts` is each column's first filled cell, which shows whether it holds lists."""
    lengths = [
        0 if fold_name(name) in NEVER_NUMBERS else list_length(first)
        for name, first in zip(names, firsts, strict=True)
    ]
    check_width(place, sum(length or 1 for length in lengths))
    header: Header = {}
    for at, (name, length) in enumerate(zip(names, lengths, strict=True)):
        if INDEX_COLUMN.fullmatch(name.lower()):
            continue
        items = [Source(f"{name}_{item}", at, item, name, length) for item in range(length)]
        for source in items or [Source(name, at)]:
            if header.setdefault(fold_name(source.name), source) is not source:
                raise TggError(
                    f'{place}: there are two columns called "{shortened(source.name)}". Rename one.'
                )
    return header
