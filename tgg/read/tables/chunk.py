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
    marked,
    number,
    shortened,
    shows_decimals,
)
from tgg.read.tables.header import (
    MOST_LISTED,
    NEVER_NUMBERS,
    Header,
    Source,
    check_width,
    read_header,
)
from tgg.read.tables.list_columns import first_cell, is_list, list_matrix

TRUTH = {"true": "1", "false": "0"}
MARKS = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Chunk:
    """`cells` is a matrix of text under its `titles`, or typed columns.

    `count_rows` tells how many rows the whole file has; it may stop once past its argument.
    """

    path: str
    unit: str
    lines: Array
    positions: Header
    cells: Array | pa.Table
    notation: Notation = field(default_factory=Notation)
    count_rows: Callable[[int], int] = lambda _: 0
    titles: Sequence[str] = ()
    _lists: dict[int, Array] = field(default_factory=dict, init=False)
    _settled: dict[str, bool] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return fold_name(name) in self.positions

    @property
    def names(self) -> list[str]:
        return self.others(())

    def others(self, reserved: Collection[str]) -> list[str]:
        return [source.name for key, source in self.positions.items() if key not in reserved]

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
        titles = self.titles if isinstance(self.cells, np.ndarray) else self.cells.column_names
        return f"Its columns are {some(map(shortened, filter(None, titles)), MOST_LISTED)}"

    def as_table(self) -> pa.Table:
        """Every column, as it stands in the file."""
        if isinstance(self.cells, pa.Table):
            return self.cells
        return pa.table([pa.array(own, pa.string()) for own in self.cells.T], list(self.titles))

    def value_names(self, name: str) -> list[str]:
        """What Hugging Face's Parquet files say that a column's numbers stand for."""
        if isinstance(self.cells, pa.Table):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                features = json.loads(self.cells.schema.metadata[b"huggingface"])["info"][
                    "features"
                ]
                own = features[self.cells.column_names[self._source(name).at]]
                own = own[0] if isinstance(own, list) else own.get("feature", own)
                return list(map(str, own["names"]))
        return []

    def check_whole_lists(self, names: Iterable[str]) -> None:
        """Part of an embedding is no embedding: a list is used whole or not at all."""
        asked = Counter(fold_name(name).rpartition(" ")[0] for name in names)
        lists = {s.list_name: s.list_length for s in self.positions.values() if s.list_length}
        for name, length in lists.items():
            if (expected := asked[fold_name(name)]) not in (0, length):
                raise TggError(
                    f'{self.path}: column "{name}" holds lists of {length:,} numbers, but '
                    f"{expected:,} are expected. Use the embedding that the model was trained on."
                )

    def text(self, name: str) -> list[str]:
        source = self._source(name)
        if source.item is None and isinstance(self.cells, np.ndarray):
            return [cell.strip() for cell in self.cells[:, source.at]]
        column = pa.array(self._column(source)) if source.item is not None else self._typed(source)
        if pa.types.is_float32(column.type):  # Widened directly, 0.1 would be 0.10000000149.
            column = column.cast(pa.string()).cast(pa.float64())
        return [cell_text(value).strip() for value in column.to_pylist()]

    def nulls(self, name: str) -> list[bool]:
        """Where the file says that there is no value. pandas reads a blank text so too."""
        source = self._source(name)
        if isinstance(self.cells, np.ndarray):
            return [isinstance(cell, Null) for cell in self.cells[:, source.at]]
        column = self._typed(source)
        is_told = is_list(column) or pa.types.is_null(column.type)
        return [is_told and own for own in column.is_null().to_pylist()]

    def keys(self, name: str) -> list[Any]:
        """A column of ids: whole numbers where the file types them so, else text."""
        if isinstance(self.cells, pa.Table):
            column = self._typed(self._source(name))
            if pa.types.is_uint64(column.type):  # As plain ints, Arrow would take them as signed.
                return [None if key is None else np.uint64(key) for key in column.to_pylist()]
            if pa.types.is_integer(column.type):
                return column.to_pylist()
        return self.text(name)

    def numbers(self, names: Sequence[str]) -> Array:
        """Those columns as a matrix with no blanks."""
        sources = list(map(self._source, names))
        listed = [self._list(source) for source in sources if source.list_length]
        matrix = None
        with suppress(ValueError, TypeError), np.errstate(over="ignore"):
            if isinstance(self.cells, np.ndarray) and not listed:
                matrix = self.cells[:, [source.at for source in sources]].astype(np.float32)
            else:
                matrix = np.array([self._column(source) for source in sources], np.float32).T
        if matrix is None:
            columns = ([TRUTH.get(cell.lower(), cell) for cell in self.text(n)] for n in names)
            matrix = self.parse(list(columns)).T
        elif self.notation.mark != ".":
            for source in filter(self._is_written, sources):
                if self.notation.mark != "." and "." in "".join(map(str, self._column(source))):
                    self._check_notation(self.text(source.name))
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
        """(columns, rows), with NaN for whatever is not a finite number."""
        for cells in columns:
            self._check_notation(cells)
        values = [list(map(number, cells)) for cells in columns]
        return np.array(values, np.float32).reshape(len(columns), len(self))

    def _check_notation(self, cells: list[str]) -> None:
        notation = self.notation
        found = {mark: marked(cells, mark) for mark in MARKS if mark != notation.mark}
        found = {mark: rows for mark, rows in found.items() if rows}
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
                f'the {MARKS[mark]} in "{cell}" may mark decimals or thousands, so the number is '
                f"ambiguous. Write {cell.replace(mark, '')} with no thousands separator, or "
                f"{cell.replace(',', '.')}0 if it has decimals.",
            )

    def _shows_decimals(self, mark: str) -> bool:
        """Whether any column of the chunk settles what the mark means."""
        if mark not in self._settled:
            sources = map(self._source, self.others(NEVER_NUMBERS))
            columns = (self.text(source.name) for source in sources if self._is_written(source))
            self._settled[mark] = any(shows_decimals(cells, mark) for cells in columns)
        return self._settled[mark]

    def _source(self, name: str) -> Source:
        return self.positions[fold_name(name)]

    def _typed(self, source: Source) -> pa.ChunkedArray:
        assert isinstance(self.cells, pa.Table)
        return self.cells.column(source.at)

    def _is_written(self, source: Source) -> bool:
        if source.item is not None or isinstance(self.cells, np.ndarray):
            return source.item is None
        return self._typed(source).type in (pa.string(), pa.large_string())

    def _column(self, source: Source) -> Array:
        if source.item is not None:
            return self._list(source)[:, source.item]
        if isinstance(self.cells, np.ndarray):
            return self.cells[:, source.at]
        return self._typed(source).to_numpy()

    def _list(self, source: Source) -> Array:
        if (at := source.at) not in self._lists:
            column = self.cells[:, at] if isinstance(self.cells, np.ndarray) else self.cells[at]
            self._lists[at] = list_matrix(column, source.list_name, source.list_length, self.error)
        return self._lists[at]


def frame_chunk(place: str, table: pa.Table, first: int = 1, header: Header | None = None) -> Chunk:
    for at, own in enumerate(table.schema):
        if "_view" in str(own.type):  # Few of Arrow's functions take these types.
            plain = pa.string() if own.type == pa.string_view() else None
            table = table.set_column(at, own.name, pa.array(table[at].to_pylist(), plain))
    if header is None:
        names = [name.strip() for name in table.column_names]
        check_width(f"{place}, header", len(names))
        header = read_header(f"{place}, header", names, list(map(first_cell, table.columns)))
    return Chunk(place, "row", np.arange(first, first + len(table)), header, table)


def frame_column(column: Any) -> pa.Array:
    """A pandas column. One of mixed objects becomes text, to be read like a file's."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        typed = pa.array(column, from_pandas=True)
        if column.dtype.kind in "iufb" or is_list(typed) or all(own is None for own in column):
            return typed
    return pa.array(column.astype(object).where(column.notna(), "").astype(str), pa.string())
