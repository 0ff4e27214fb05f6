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
MOST_COLUMNS_SHOWN = 24  # In a message.
MOST_COLUMNS_BESIDE_FEATURES = 16


@dataclass(frozen=True)
class Position:
    """Where a column's cells are: at a position in the file, and perhaps within its lists.

    A text that is made of several columns goes on at the positions `also`.
    """

    name: str
    at: int
    item: int | None = None
    list_name: str = ""
    list_length: int = 0
    also: tuple[int, ...] = ()


# By folded name.
Header = dict[str, Position]


def most_columns() -> int:
    return limits.COLUMNS + MOST_COLUMNS_BESIDE_FEATURES


def check_width(place: str, columns: int) -> None:
    if columns > most_columns():
        limits.check(place, "columns", columns, limits.COLUMNS)


def read_header(place: str, names: Sequence[str], firsts: Sequence[object]) -> Header:
    """Find where each column is. Its first filled cell, in `firsts`, shows if it holds lists."""
    lengths = [
        0 if fold_name(name) in NEVER_NUMBERS else list_length(first)
        for name, first in zip(names, firsts, strict=True)
    ]
    check_width(place, sum(length or 1 for length in lengths))
    header: Header = {}
    for at, (name, length) in enumerate(zip(names, lengths, strict=True)):
        if INDEX_COLUMN.fullmatch(name.lower()):
            continue
        items = [Position(f"{name}_{item}", at, item, name, length) for item in range(length)]
        for position in items or [Position(name, at)]:
            if header.setdefault(fold_name(position.name), position) is not position:
                twice = shortened(position.name)
                raise TggError(f'{place}: there are two columns called "{twice}". Rename one.')
    return header
