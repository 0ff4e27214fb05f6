"""Some rows of a table, whose columns are taken by name as text or as numbers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, did_you_mean, some
from tgg.core.base.reading import ROLES, flag_for
from tgg.core.base.vectors import Array
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.tables.cells import (
    Notation,
    Null,
    cell_text,
    fold_name,
    number,
    numbers_with_mark,
    shortened,
    shows_decimals,
)
from tgg.read.tables.header import (
    MOST_COLUMNS_SHOWN,
    NEVER_NUMBERS,
    Header,
    Position,
    check_named_once,
)
from tgg.read.tables.list_columns import list_matrix

TRUTH_VALUES = {"true": "1", "false": "0"}
DECIMAL_MARKS = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Chunk:
    """Some rows of the table at `path`. `cells` is a matrix of text.

    `lines` numbers the rows in their file, in the `unit`, such as "line". `count_rows` tells how
    many rows the whole file has; it may stop counting once past its argument.
    """

    path: str
    unit: str
    lines: Array
    positions: Header
    cells: Any
    titles: Sequence[str]
    notation: Notation = field(default_factory=Notation)
    count_rows: Callable[[int], int] = lambda _: 0
    _lists: dict[int, Array] = field(default_factory=dict, init=False)
    _has_decimals: dict[str, bool] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return fold_name(name) in self.positions

    @property
    def names(self) -> list[str]:
        return self.others(())

    def others(self, reserved: Collection[str]) -> list[str]:
        """The names of the columns that are not `reserved`."""
        return [position.name for key, position in self.positions.items() if key not in reserved]

    def without(self, names: Iterable[str]) -> "Chunk":
        hidden = set(map(fold_name, names))
        return replace(self, positions={k: s for k, s in self.positions.items() if k not in hidden})

    def take(self, rows: Array) -> "Chunk":
        return replace(self, lines=self.lines[rows], cells=self.cells[rows])

    def first(self, count: int) -> "Chunk":
        return self.take(np.arange(min(len(self), count)))

    def title(self, name: str) -> str:
        """What the file itself calls a column."""
        return self.titles[self.positions[fold_name(name)].at].strip()

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def places(self) -> list[str]:
        return list(map(self.where, range(len(self))))

    def error(self, row: int, problem: str) -> TggError:
        return TggError(f"{self.where(row)}: {problem}")

    def require(self, names: Iterable[str]) -> None:
        names = list(names)
        self.check_whole_lists(names)
        if missing := [name for name in names if name not in self]:
            hint = did_you_mean(missing[0], self.names) if len(missing) == 1 else ""
            remedy = f"Add it, or rename one of {some(self.names)}"
            if missing[0] in ROLES:
                remedy = f"{self.listing}. Name the right one with {flag_for(missing[0])}"
            raise TggError(
                f"{self.path}, header: there is no column {some(missing)}. {remedy}.{hint}"
            )

    @property
    def listing(self) -> str:
        titles = map(shortened, filter(None, self.titles))
        return f"Its columns are {some(titles, MOST_COLUMNS_SHOWN)}"

    def as_table(self) -> Any:
        """Every column as it stands in the file, in an Arrow table."""
        import pyarrow as pa  # An export runs without it.

        return pa.table([pa.array(cells, pa.string()) for cells in self.cells.T], list(self.titles))

    def value_names(self, name: str) -> list[str]:
        """What a column's numbers stand for, as Hugging Face's Parquet files say."""
        return []

    def check_whole_lists(self, names: Iterable[str]) -> None:
        """Refuse a list column of which `names` has only some numbers, or too many."""
        asked = Counter(fold_name(name).rpartition(" ")[0] for name in names)
        lists = {s.list_name: s.list_length for s in self.positions.values() if s.list_length}
        for name, length in lists.items():
            if (expected := asked[fold_name(name)]) not in (0, length):
                raise TggError(
                    f'{self.path}: column "{name}" holds lists of {length:,} numbers, but '
                    f"{expected:,} are expected. Use the embedding that the model was trained on."
                )

    def text(self, name: str) -> list[str]:
        position = self._position(name)
        if position.item is not None:
            return [cell_text(float(str(value))) for value in self._values(position)]
        if not position.also:
            return self._texts(position.at)
        parts = map(self._texts, (position.at, *position.also))
        return ["\n".join(filter(None, cells)) for cells in zip(*parts, strict=True)]

    def is_repeated(self, name: str) -> bool:
        """Whether several columns have the name. Only `repeats` reads those."""
        return bool(self.positions[fold_name(name)].repeats)

    def repeats(self, name: str) -> list[list[str]]:
        """Each row's filled cells in all the columns of that name."""
        position = self.positions[fold_name(name)]
        parts = (
            map(self._texts, (position.at, *position.repeats))
            if position.repeats
            else [self.text(name)]
        )
        return [list(filter(None, cells)) for cells in zip(*parts, strict=True)]

    def photo_cells(self, name: str) -> list[Any]:
        """Read a column as text, or else as the bytes or records that its file types it as."""
        return list(map(as_typed, self.text(name)))

    def nulls(self, name: str) -> list[bool]:
        """Which cells the file calls null."""
        return [isinstance(cell, Null) for cell in self._column(self._position(name).at)]

    def keys(self, name: str) -> list[Any]:
        """Read a column of ids: as whole numbers where the file types them so, else as text."""
        return self.text(name)

    def numbers(self, names: Sequence[str]) -> Array:
        """Read those columns as a (rows, columns) matrix. A blank is refused."""
        positions = list(map(self._position, names))
        listed = [self._values(position) for position in positions if position.list_length]
        matrix = None
        with suppress(ValueError, TypeError), np.errstate(over="ignore"):
            if isinstance(self.cells, np.ndarray) and not listed:
                matrix = self.cells[:, [position.at for position in positions]].astype(np.float32)
            else:
                matrix = np.array(list(map(self._values, positions)), np.float32).T
        if matrix is None:
            texts = map(self.text, names)
            columns = [[TRUTH_VALUES.get(cell.lower(), cell) for cell in cells] for cells in texts]
            matrix = self.parse(columns).T
        elif self.notation.mark != ".":
            for position in filter(self._is_text, positions):
                if self.notation.mark != "." and "." in "".join(map(str, self._values(position))):
                    self._check_notation(self.text(position.name))
        usable = np.isfinite(matrix)
        if not usable.all():
            row, column = np.argwhere(~usable)[0]
            cell = shortened(self.text(names[column])[row])
            problem = f'"{cell}", which is not a usable number' if cell else "blank"
            raise self.error(
                row, f'column "{names[column]}" is {problem}. Enter a number, or remove the column.'
            )
        return matrix

    def are_numbers(self, names: Sequence[str]) -> bool:
        try:
            self.numbers(names)
        except TggError:
            return False
        return True

    def parse(self, columns: list[list[str]]) -> Array:
        """Read cells as a (columns, rows) matrix, with NaN for whatever is no finite number."""
        for cells in columns:
            self._check_notation(cells)
        values = [list(map(number, cells)) for cells in columns]
        return np.array(values, np.float32).reshape(len(columns), len(self))

    def _check_notation(self, cells: list[str]) -> None:
        """Note the decimal mark that these cells show, or refuse them if it is unclear."""
        notation = self.notation
        others = (mark for mark in DECIMAL_MARKS if mark != notation.mark)
        found = {mark: rows for mark in others if (rows := numbers_with_mark(cells, mark))}
        if not found:
            return
        mark, rows = min(found.items(), key=lambda item: len(item[1]))
        if notation.mark or len(found) > 1:
            raise self.error(
                rows[0],
                f'"{cells[rows[0]]}" is ambiguous, as the file has numbers with commas and with '
                "points. Use one decimal mark, and no thousands separator.",
            )
        if shows_decimals(cells, mark) or self._shows_decimals(mark):
            notation.mark = mark
        elif notation.may_be_thousands(cells, mark):
            cell = cells[rows[0]]
            raise self.error(
                rows[0],
                f'the {DECIMAL_MARKS[mark]} in "{cell}" may mark decimals or thousands, so the '
                f"number is ambiguous. Write {cell.replace(mark, '')} with no thousands separator, "
                f"or {cell.replace(',', '.')}0 if it has decimals.",
            )

    def _shows_decimals(self, mark: str) -> bool:
        """Whether any column of the chunk settles what the mark means."""
        if mark not in self._has_decimals:
            names = filterfalse(self.is_repeated, self.others(NEVER_NUMBERS))
            positions = map(self._position, names)
            columns = (self.text(position.name) for position in filter(self._is_text, positions))
            self._has_decimals[mark] = any(shows_decimals(cells, mark) for cells in columns)
        return self._has_decimals[mark]

    def _position(self, name: str) -> Position:
        position = self.positions[fold_name(name)]
        check_named_once(f"{self.path}, header", position, self.titles)
        return position

    def _texts(self, at: int) -> list[str]:
        return [cell.strip() for cell in self._column(at)]

    def _is_text(self, position: Position) -> bool:
        return position.item is None

    def _column(self, at: int) -> Array:
        return self.cells[:, at]

    def _values(self, position: Position) -> Array:
        if position.item is None:
            return self._column(position.at)
        if position.at not in self._lists:
            whole = self._column(position.at)
            matrix = list_matrix(whole, position.list_name, position.list_length, self.error)
            self._lists[position.at] = matrix
        return self._lists[position.at][:, position.item]
