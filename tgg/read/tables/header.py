"""A table's columns by name. A column of lists stands as one column for each of its numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.read.tables.cells import fold_name, shortened
from tgg.read.tables.list_columns import list_length

INDEX_COLUMN = re.compile(r"|unnamed: \d+|__index_level_\d+__")
NEVER_NUMBERS = ("id", "name", "label", "labels", "split", "group", "path", "text")
# A column of what each person answered to a question ends so.
RESPONSES = ".responses"
MOST_COLUMNS_SHOWN = 24  # In a message.
MOST_COLUMNS_BESIDE_FEATURES = 16


@dataclass(frozen=True)
class Position:
    """Where a column's cells are: at a position in the file, and perhaps within its lists.

    A text that is made of several columns goes on at the positions `also`. Other columns of
    the same name are at `repeats`.
    """

    name: str
    at: int
    item: int | None = None
    list_name: str = ""
    list_length: int = 0
    also: tuple[int, ...] = ()
    repeats: tuple[int, ...] = ()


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
        0 if fold_name(name) in NEVER_NUMBERS or RESPONSES in name else list_length(first)
        for name, first in zip(names, firsts, strict=True)
    ]
    check_width(place, sum(length or 1 for length in lengths))
    header: Header = {}
    for at, (name, length) in enumerate(zip(names, lengths, strict=True)):
        if INDEX_COLUMN.fullmatch(name.lower()):
            continue
        items = [Position(f"{name}_{item}", at, item, name, length) for item in range(length)]
        for position in items or [Position(name, at)]:
            first = header.setdefault(key := fold_name(position.name), position)
            if first is not position:
                header[key] = replace(first, repeats=(*first.repeats, at))
    return header


def check_named_once(place: str, position: Position, titles: Sequence[str]) -> None:
    if position.repeats:
        twice = shortened(titles[position.repeats[0]])
        raise TggError(f'{place}: there are two columns called "{twice}". Rename one.')
