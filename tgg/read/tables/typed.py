"""Chunks whose columns have types, as those of Parquet files and data frames do."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tgg.core.base.vectors import Array
from tgg.read.tables.cells import cell_text
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.header import Header, Position, check_width, read_header

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class TypedChunk(Chunk):
    """Its `cells` are an Arrow table."""

    def take(self, rows: Array) -> Chunk:
        return replace(self, lines=self.lines[rows], cells=self.cells.take(rows))

    def as_table(self) -> pa.Table:
        return self.cells

    def value_names(self, name: str) -> list[str]:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            info = json.loads(self.cells.schema.metadata[b"huggingface"])["info"]
            kind = info["features"][self.titles[self._position(name).at]]
            kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
            return list(map(str, kind["names"]))
        return []

    def photo_cells(self, name: str) -> list[Any]:
        column = self.cells[self._position(name).at]
        is_held = pa.types.is_struct(column.type) or column.type in (pa.binary(), pa.large_binary())
        return column.to_pylist() if is_held else super().photo_cells(name)

    def nulls(self, name: str) -> list[bool]:
        """Typed texts never count: pandas reads blanks so too."""
        column = self.cells[self._position(name).at]
        can_be_null = is_list(column) or pa.types.is_null(column.type)
        return [can_be_null and is_null for is_null in column.is_null().to_pylist()]

    def keys(self, name: str) -> list[Any]:
        column = self.cells[self._position(name).at]
        if pa.types.is_uint64(column.type):  # As plain ints, Arrow would take them as signed.
            return [None if key is None else np.uint64(key) for key in column.to_pylist()]
        return column.to_pylist() if pa.types.is_integer(column.type) else self.text(name)

    def _texts(self, at: int) -> list[str]:
        column = self.cells[at]
        if pa.types.is_float32(column.type):  # Widened directly, 0.1 would be 0.10000000149.
            column = column.cast(pa.string()).cast(pa.float64())
        return [cell_text(value).strip() for value in column.to_pylist()]

    def _is_text(self, position: Position) -> bool:
        kind = self.cells[position.at].type
        return position.item is None and kind in (pa.string(), pa.large_string())

    def _column(self, at: int) -> Array:
        if not is_list(column := self.cells[at]):
            return np.asarray(column)
        whole = column.combine_chunks()
        return getattr(whole, "storage", whole).to_numpy(zero_copy_only=False)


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
    return TypedChunk(place, "row", rows, header, table, table.column_names)


def frame_column(column: Any) -> pa.Array:
    """Convert a pandas column. One of mixed objects becomes text, to be read like a file's."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        typed = pa.array(column, from_pandas=True)
        if column.dtype.kind in "iufb" or is_list(typed) or all(cell is None for cell in column):
            return typed
    return pa.array(column.astype(object).where(column.notna(), "").astype(str), pa.string())


def from_frame(place: str, frame: Any) -> Chunk:
    arrays = [frame_column(column) for _, column in frame.items()]
    return frame_chunk(place, pa.table(arrays, names=list(map(str, frame.columns))))


def is_list(column: pa.Array | pa.ChunkedArray) -> bool:
    return isinstance(getattr(column.type, "storage_type", column.type), LIST_TYPES)


def first_cell(column: pa.ChunkedArray) -> object:
    """The first filled cell of a column that may hold lists."""
    if not is_list(column) and column.type not in (pa.string(), pa.large_string()):
        return None
    return next(filter(None, (cell.as_py() for cell in column)), None)
