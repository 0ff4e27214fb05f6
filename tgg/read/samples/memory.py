"""Samples in memory: arrays, data frames, a pandas Series, photos or texts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading
from tgg.core.base.vectors import Array
from tgg.core.data.rows import numbered_features
from tgg.read.samples.listing import is_photo
from tgg.read.samples.photos import PhotoFinder
from tgg.read.samples.sample_table import (
    chunk_samples,
    expected_in,
    filled_cells,
    found_in,
    with_labels,
    with_strata,
)
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    NOT_FEATURES,
    Kind,
    LabelUse,
    Samples,
    check_kind,
    kind_of,
)
from tgg.read.samples.usual_names import with_any_roles
from tgg.read.tables.cells import cell_text, fold_name
from tgg.read.tables.chunk import Chunk

if TYPE_CHECKING:
    from tgg.core.data.dataset import Encoding


@runtime_checkable
class Picture(Protocol):
    """An image of Pillow's, which an export of texts runs without."""

    def getexif(self) -> Any: ...


PHOTO_TYPES = (PathLike, bytes, bytearray, memoryview, Picture)
ITEM_TYPES = (str, *PHOTO_TYPES)


def memory_samples(
    rows: Any, encoding: Encoding | None, labels: LabelUse, reading: Reading
) -> Samples | None:
    """Read rows in memory. The result is None where neither they nor an `encoding` show a kind."""
    rows = list(rows) if isinstance(rows, Iterator) else rows
    if encoding and _is_one_named_row(rows, encoding):
        import pandas as pd

        rows = pd.DataFrame([dict(rows.items())])
    if has_named_columns(rows) or (
        encoding and _has_features(getattr(rows, "columns", ()), encoding)
    ):
        return _frame_samples(rows, encoding, labels, reading)
    if labels == "required":
        raise TggError("the rows have no labels. Give labels, or a data frame with a label column.")
    if items := _items(rows):
        return _item_samples(items, encoding)
    if encoding:
        return _matrix_samples(rows, encoding)
    if rows is None or not (matrix := as_matrix(rows, "the values of X")).shape[1]:
        return None
    ids, columns = range(1, len(matrix) + 1), numbered_features(matrix.shape[1])
    return Samples("X", "features", ids, columns=columns, features=matrix)


def label_texts(labels: Any) -> list[str]:
    """Read one label a row as text. A blank is refused."""
    if isinstance(labels, list) and any(isinstance(label, list) for label in labels):
        labels = list(map(cell_text, labels))  # As a file would write such lists.
    return [] if labels is None else filled_cells(as_column("y", "label", labels), "label")


def as_column(place: str, name: str, values: Any) -> Chunk:
    """Make a table of one column, so that its values are read as a file's are."""
    import pandas as pd

    flat = values if isinstance(values, list) and np.ndim(values[:1]) == 1 else np.ravel(values)
    return as_chunk(place, pd.DataFrame({name: flat}))


def has_named_columns(rows: Any) -> bool:
    return any(isinstance(name, str) for name in getattr(rows, "columns", ()))


def as_chunk(place: str, frame: Any) -> Chunk:
    from tgg.read.tables.typed import from_frame  # An export runs without pyarrow.

    return from_frame(place, frame)


def as_matrix(values: Any, what: str) -> Array:
    if hasattr(values, "toarray"):
        raise TggError(f"{what} are a sparse matrix. Make it dense, with toarray().")
    try:
        if np.iscomplexobj(values):
            raise TypeError
        with np.errstate(over="ignore"):
            matrix = np.atleast_2d(np.asarray(values, np.float32, order="C"))
    except (ValueError, TypeError):
        raise TggError(f"{what} are not all numbers. Give a matrix of numbers.") from None
    if matrix.ndim != 2:
        raise TggError(f"{what} have {matrix.ndim} dimensions. Give a matrix, one row each.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise TggError(f"{what} have NaN or infinity at row {row}, column {column}. Give a number.")
    return matrix


def _frame_samples(
    frame: Any, encoding: Encoding | None, labels: LabelUse, reading: Reading
) -> Samples:
    chunk = as_chunk("the data frame" if encoding else "X", frame)
    chunk = with_any_roles(chunk, reading, labels == "required", PhotoFinder())
    kind, columns = expected_in(chunk, encoding) if encoding else _found_in_frame(chunk, reading)
    samples = chunk_samples(chunk, kind, columns, PhotoFinder())
    if not encoding and len(set(samples.ids) - {"", None}) < len(samples):
        samples = replace(samples, ids=range(1, len(samples) + 1))  # A resampled frame repeats ids.
    return with_labels(with_strata(samples, chunk, reading), chunk, labels)


def _found_in_frame(chunk: Chunk, reading: Reading) -> tuple[Kind, list[str]]:
    """As `found_in`. But a frame has no folder, so paths that lead nowhere may be mere notes."""
    columns = chunk.others(NOT_FEATURES)
    paths = chunk.text("path") if "path" in chunk and columns else []
    if paths and not os.path.isfile(paths[0]) and chunk.are_numbers(columns):  # noqa: PTH113
        return "features", columns
    return found_in(chunk, reading)


def _matrix_samples(rows: Any, encoding: Encoding) -> Samples:
    width, matrix = len(encoding.features), as_matrix(rows, "the rows")
    if not matrix.size:
        matrix = matrix.reshape(0, width)
    if matrix.shape[1] not in (width, width + encoding.inner, width + encoding.extra):
        wide = f", or {width + encoding.extra} as Model.read gives them" if encoding.extra else ""
        raise TggError(
            f"the rows have {matrix.shape[1]} columns, but the model was trained on {width}{wide}. "
            "Give the same features."
        )
    ids, columns = range(1, len(matrix) + 1), encoding.row_columns[: matrix.shape[1]]
    return Samples("the rows", "features", ids, columns=columns, features=matrix)


def _has_features(names: Iterable[Any], encoding: Encoding) -> bool:
    return set(map(fold_name, encoding.features)) <= {fold_name(str(name)) for name in names}


def _is_one_named_row(rows: Any, encoding: Encoding) -> bool:
    """Whether a Series or a mapping is one row by column names, and not many photos or texts."""
    if isinstance(rows, Mapping):
        return True
    if getattr(rows, "ndim", None) != 1 or not hasattr(rows, "items"):
        return False
    item_column = ITEM_COLUMN.get(kind_of(encoding))
    names = {fold_name(str(name)) for name in rows.index}
    if _has_features(names, encoding) or item_column in names:
        return True
    holds_items = item_column and _items(rows)
    return any(isinstance(name, str) for name in rows.index) and not holds_items


def _items(rows: Any) -> list[Any]:
    """The photos or texts in `rows`, if that is what it holds."""
    if isinstance(rows, ITEM_TYPES):
        return [rows]
    if hasattr(rows, "__array__") and np.asarray(rows).dtype.kind in "OU":
        values = np.asarray(rows)
        rows = values.ravel().tolist() if values.size == len(np.atleast_1d(values)) else []
    is_list = isinstance(rows, list | tuple)
    return list(rows) if is_list and any(isinstance(item, ITEM_TYPES) for item in rows) else []


def _item_samples(items: list[Any], encoding: Encoding | None) -> Samples:
    """Read photos or texts. With no `encoding`, strings are photos if all are named as such."""
    are_texts = not isinstance(items[0], PHOTO_TYPES) and (
        encoding.text_rows if encoding else not all(is_photo(Path(str(item))) for item in items)
    )
    place = "the rows" if encoding else "X"
    samples = Samples(place, "texts" if are_texts else "photos", range(1, len(items) + 1))
    for row, item in enumerate(items):
        if (read := _as_text(item) if are_texts else _as_photo(item)) is None:
            expected = "a text" if are_texts else "a path, a PIL image or a file's bytes"
            raise samples.error(row, f"it is {item!r:.40}. Give {expected}.")
        samples.items.append(read)
    if encoding:
        check_kind(place, samples.kind, encoding)
    return samples


def _as_text(item: Any) -> str | None:
    if isinstance(item, str):
        return item.strip()
    return "" if str(item) in ("None", "nan", "<NA>") else None  # The blanks of pandas.


def _as_photo(item: Any) -> Path | Picture | bytes | None:
    if isinstance(item, str | PathLike):
        return Path(item)
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    return item if isinstance(item, Picture) else None
