"""Samples in memory: arrays, data frames, a pandas Series, photos or texts."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from tgg.core.base.errors import TggError
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding, numbered_features
from tgg.encoders.images import IMAGE_SUFFIXES
from tgg.read.samples.sample_table import (
    chunk_samples,
    expected_in,
    filled,
    found_in,
)
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    NOT_FEATURES,
    Kind,
    Samples,
    check_kind,
    kind_of,
)
from tgg.read.tables.cells import cell_text
from tgg.read.tables.chunk import frame_column
from tgg.read.tables.roles import with_roles
from tgg.read.tables.tables import Chunk, fold_name, frame_chunk

PHOTO = (PathLike, bytes, bytearray, memoryview, Image.Image)
ITEM = (str, *PHOTO)


def model_samples(rows: Any, encoding: Encoding) -> Samples:
    """Rows of the kind that a model takes."""
    expected = set(map(fold_name, encoding.features))
    if _is_one_named_row(rows, expected, ITEM_COLUMN.get(kind_of(encoding))):
        import pandas as pd

        rows = pd.DataFrame([dict(rows.items())])
    named = {fold_name(str(name)) for name in getattr(rows, "columns", ())}
    if has_named_columns(rows) or expected <= named:
        chunk = with_roles(as_chunk("the data frame", rows), encoding.reading, labelled=False)
        return chunk_samples(chunk, *expected_in(chunk, encoding), Path())
    rows = list(rows) if isinstance(rows, Iterator) else rows
    if items := _items(rows):
        is_text = encoding.text_rows and not isinstance(items[0], PHOTO)
        samples = _item_samples("the rows", items, "texts" if is_text else "photos")
        check_kind("the rows", samples.kind, encoding)
        return samples
    width = len(encoding.features)
    matrix = as_matrix(rows, "the rows")
    if not matrix.size:
        matrix = matrix.reshape(0, width)
    if matrix.shape[1] not in (width, width + encoding.inner):
        wide = f", or {width + encoding.inner} with inner layers" if encoding.inner else ""
        raise TggError(
            f"the rows have {matrix.shape[1]} columns, but the model was trained on {width}{wide}. "
            "Give the same features."
        )
    ids, columns = range(1, len(matrix) + 1), encoding.row_columns[: matrix.shape[1]]
    return Samples("the rows", "features", ids, columns=columns, features=matrix)


def found_samples(rows: Any, reading: Reading = PLAIN) -> Samples | None:
    """None where nothing says what the rows are. Strings are photos if they are named as such."""
    rows = list(rows) if isinstance(rows, Iterator) else rows
    samples = None
    if has_named_columns(rows):
        chunk = with_roles(as_chunk("X", rows), reading, labelled=False)
        samples = chunk_samples(chunk, *_found_in_frame(chunk, reading), Path())
        if len(set(samples.ids) - {"", None}) < len(samples):  # As in a resampled frame.
            samples = replace(samples, ids=range(1, len(samples) + 1))
    elif items := _items(rows):
        photos = isinstance(items[0], PHOTO) or all(
            Path(str(item)).suffix.lower() in IMAGE_SUFFIXES for item in items
        )
        samples = _item_samples("X", items, "photos" if photos else "texts")
    elif rows is not None:
        matrix = as_matrix(rows, "the values of X")
        if matrix.shape[1]:
            ids, columns = range(1, len(matrix) + 1), numbered_features(matrix.shape[1])
            samples = Samples("X", "features", ids, columns=columns, features=matrix)
    return samples


def training_samples(rows: Any, labels: Any, groups: Any, reading: Reading) -> Samples | None:
    samples = found_samples(rows, reading)
    count = 0 if samples is None else len(samples)
    names = label_texts(labels)
    kinds = [] if groups is None else _column("groups", "group", groups).text("group")
    if len(names) != count or (groups is not None and len(kinds) != count):
        raise TggError(f"X has {count} rows. Give y, and any groups, one entry for each.")
    return None if samples is None else replace(samples, labels=names, groups=kinds)


def label_texts(labels: Any) -> list[str]:
    if isinstance(labels, list) and any(isinstance(own, list) for own in labels):
        labels = list(map(cell_text, labels))  # As a file would write such lists.
    return [] if labels is None else filled(_column("y", "label", labels), "label")


def has_named_columns(rows: Any) -> bool:
    return any(isinstance(name, str) for name in getattr(rows, "columns", ()))


def as_chunk(place: str, frame: Any) -> Chunk:
    arrays = [frame_column(column) for _, column in frame.items()]
    return frame_chunk(place, pa.table(arrays, names=list(map(str, frame.columns))))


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


def _column(place: str, name: str, values: Any) -> Chunk:
    import pandas as pd

    flat = values if isinstance(values, list) and np.ndim(values[:1]) == 1 else np.ravel(values)
    return as_chunk(place, pd.DataFrame({name: flat}))


def _found_in_frame(chunk: Chunk, reading: Reading) -> tuple[Kind, list[str]]:
    """A frame has no folder for its paths to start at, so they may be notes beside features."""
    columns = chunk.others(NOT_FEATURES)
    paths = chunk.text("path") if "path" in chunk and columns else []
    if paths and not os.path.isfile(paths[0]) and chunk.are_numbers(columns):  # noqa: PTH113
        return "features", columns
    return found_in(chunk, reading)


def _is_one_named_row(rows: Any, features: set[str], item_column: str | None) -> bool:
    """A Series or a mapping, as against a Series that holds many photos or texts."""
    if isinstance(rows, Mapping):
        return True
    if getattr(rows, "ndim", None) != 1 or not hasattr(rows, "items"):
        return False
    names = {fold_name(str(name)) for name in rows.index}
    if features <= names or item_column in names:
        return True
    holds_items = item_column and _items(rows)
    return any(isinstance(name, str) for name in rows.index) and not holds_items


def _items(rows: Any) -> list[Any]:
    """The photos or texts in `rows`, if that is what it holds."""
    if isinstance(rows, ITEM):
        return [rows]
    if hasattr(rows, "__array__") and np.asarray(rows).dtype.kind in "OU":
        values = np.asarray(rows)
        rows = values.ravel().tolist() if values.size == len(np.atleast_1d(values)) else []
    is_list = isinstance(rows, list | tuple)
    return list(rows) if is_list and any(isinstance(item, ITEM) for item in rows) else []


def _item_samples(place: str, items: list[Any], kind: Kind) -> Samples:
    samples = Samples(place, kind, range(1, len(items) + 1))
    for row, item in enumerate(items):
        if kind == "texts" and (item is None or str(item) in ("nan", "<NA>")):  # As pandas has it.
            item = item if isinstance(item, str) else ""
        if not isinstance(item, str if kind == "texts" else ITEM):
            expected = "a text" if kind == "texts" else "a path, a PIL image or a file's bytes"
            raise samples.error(row, f"it is {item!r:.40}. Give {expected}.")
        if kind == "texts" and isinstance(item, str):
            samples.items.append(item.strip())
        elif isinstance(item, str | PathLike):
            samples.items.append(Path(item))
        else:
            samples.items.append(item if isinstance(item, Image.Image) else bytes(item))
    return samples
