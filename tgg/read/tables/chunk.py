"""Some rows of a table, whose columns are taken by name as text or as numbers."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tgg.core.base.errors import TggError, did_you_mean, some
from tgg.core.base.reading import ROLES, flag_for
from tgg.core.base.vectors import Array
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
    check_width,
    read_header,
)
from tgg.read.tables.list_columns import first_cell, is_list, list_matrix

TRUTH_VALUES = {"true": "1", "false": "0"}
DECIMAL_MARKS = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Chunk:
    """Some rows of the table at `path`. `cells` is a matrix of text, or typed columns.

    `lines` numbers the rows in their file, in the `unit` "line" or "row". `count_rows` tells how
    many rows the whole file has; it may stop counting once past its argument.
    """

    path: str
    unit: str
    lines: Array
    positions: Header
    cells: Array | pa.Table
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
        cells = self.cells[rows] if isinstance(self.cells, np.ndarray) else self.cells.take(rows)
        return replace(self, lines=self.lines[rows], cells=cells)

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

    def as_table(self) -> pa.Table:
        """Every column, as it stands in the file."""
        if isinstance(self.cells, pa.Table):
            return self.cells
        return pa.table([pa.array(cells, pa.string()) for cells in self.cells.T], list(self.titles))

    def value_names(self, name: str) -> list[str]:
        """What Hugging Face's Parquet files say that a column's numbers stand for."""
        if isinstance(self.cells, pa.Table):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                info = json.loads(self.cells.schema.metadata[b"huggingface"])["info"]
                kind = info["features"][self.titles[self._position(name).at]]
                kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
                return list(map(str, kind["names"]))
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
        if not (position := self._position(name)).also:
            return self._text_at(position)
        parts = (self._text_at(Position(name, at)) for at in (position.at, *position.also))
        return ["\n".join(filter(None, cells)) for cells in zip(*parts, strict=True)]

    def _text_at(self, position: Position) -> list[str]:
        column = self._column(position)
        if isinstance(column, np.ndarray):
            return [cell.strip() for cell in column]
        if pa.types.is_float32(column.type):  # Widened directly, 0.1 would be 0.10000000149.
            column = column.cast(pa.string()).cast(pa.float64())
        return [cell_text(value).strip() for value in column.to_pylist()]

    def nulls(self, name: str) -> list[bool]:
        """Which cells the file calls null. Typed texts never count: pandas reads blanks so too."""
        column = self._column(self._position(name))
        if isinstance(column, np.ndarray):
            return [isinstance(cell, Null) for cell in column]
        can_be_null = is_list(column) or pa.types.is_null(column.type)
        return [can_be_null and is_null for is_null in column.is_null().to_pylist()]

    def keys(self, name: str) -> list[Any]:
        """Read a column of ids: as whole numbers where the file types them so, else as text."""
        if not isinstance(column := self._column(self._position(name)), np.ndarray):
            if pa.types.is_uint64(column.type):  # As plain ints, Arrow would take them as signed.
                return [None if key is None else np.uint64(key) for key in column.to_pylist()]
            if pa.types.is_integer(column.type):
                return column.to_pylist()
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
            positions = map(self._position, self.others(NEVER_NUMBERS))
            columns = (self.text(position.name) for position in filter(self._is_text, positions))
            self._has_decimals[mark] = any(shows_decimals(cells, mark) for cells in columns)
        return self._has_decimals[mark]

    def _position(self, name: str) -> Position:
        return self.positions[fold_name(name)]

    def _is_text(self, position: Position) -> bool:
        if position.item is not None:
            return False
        column = self._column(position)
        return isinstance(column, np.ndarray) or column.type in (pa.string(), pa.large_string())

    def _column(self, position: Position) -> Array | pa.ChunkedArray:
        """A column as an array of strings, or typed."""
        if position.item is not None:
            return pa.array(self._values(position))
        at = position.at
        return self.cells[:, at] if isinstance(self.cells, np.ndarray) else self.cells[at]

    def _values(self, position: Position) -> Array:
        if position.item is None:
            return np.asarray(self._column(position))
        if position.at not in self._lists:
            whole = self._column(Position(position.list_name, position.at))
            matrix = list_matrix(whole, position.list_name, position.list_length, self.error)
            self._lists[position.at] = matrix
        return self._lists[position.at][:, position.item]


def frame_chunk(place: str, table: pa.Table, first: int = 1, header: Header | None = None) -> Chunk:
    """Make a chunk of typed columns, whose rows are numbered from `first`."""
    for at, column in enumerate(table.schema):
        if "_view" in str(column.type):  # Few of Arrow's functions take these types.
            plain = pa.string() if column.type == pa.string_view() else None
            table = table.set_column(at, column.name, pa.array(table[at].to_pylist(), plain))
    if header is None:
        names = [name.strip() for name in table.column_names]
        check_width(f"{place}, header", len(names))
        header = read_header(f"{place}, header", names, list(map(first_cell, table.columns)))
    rows = np.arange(first, first + len(table))
    return Chunk(place, "row", rows, header, table, table.column_names)


def frame_column(column: Any) -> pa.Array:
    """Convert a pandas column. One of mixed objects becomes text, to be read like a file's."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        typed = pa.array(column, from_pandas=True)
        if column.dtype.kind in "iufb" or is_list(typed) or all(cell is None for cell in column):
            return typed
    return pa.array(column.astype(object).where(column.notna(), "").astype(str), pa.string())
