"""Data sets and rows as Parquet files that pandas opens."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgg.core.base.digests import number_digests
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Info
from tgg.core.data.rows import PILE_LABELS, Rows, as_cell, numbered_features
from tgg.core.writing.files import atomic, read_json, write_json

ROWS_A_GROUP = 16_384


def arrow_column(values: Array | list[str]) -> pa.Array:
    """Numbers or texts as a column. `pa.array` would import pandas, for 0.3 seconds a stage."""
    if isinstance(values, np.ndarray):
        kind, buffers = pa.from_numpy_dtype(values.dtype), [np.ascontiguousarray(values).data]
    else:
        texts = [text.encode() for text in values]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        kind, buffers = pa.string(), [ends.data, memoryview(b"".join(texts))]
    return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, buffers)])


def write_matrix(
    path: Path, keys: dict[str, pa.Array], matrix: Array, columns: Sequence[str], **notes: bytes
) -> None:
    """Write key columns, then a matrix's columns. `notes` go in the file's metadata."""
    number = pa.from_numpy_dtype(matrix.dtype)
    schema = pa.schema(
        [(name, key.type) for name, key in keys.items()] + [(name, number) for name in columns]
    )
    options = {"use_dictionary": False, "write_statistics": False, "compression": "none"}
    with atomic(path) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
        writer.add_key_value_metadata(notes)
        for start in range(0, len(matrix), ROWS_A_GROUP):
            block = slice(start, start + ROWS_A_GROUP)
            arrays = [key[block] for key in keys.values()]
            arrays += map(arrow_column, matrix[block].T.copy())
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def read_matrix(path: Path, keys: int) -> tuple[pa.Table, Array]:
    """Read the first `keys` columns as a table, and the rest as a matrix."""
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        matrix = np.empty((file.metadata.num_rows, len(names) - keys), np.float32)
        start = 0
        for group in range(file.num_row_groups if matrix.size else 0):
            for batch in file.read_row_group(group, names[keys:]).to_batches():
                matrix[start : start + len(batch)] = batch.to_tensor().to_numpy()
                start += len(batch)
        return file.read(names[:keys]), matrix


def write_rows(
    path: Path, rows: Rows, names: Sequence[str], columns: Sequence[str] | None = None
) -> None:
    ids = rows.ids.astype(np.int64) if rows.ids.dtype.kind == "i" else list(map(str, rows.ids))
    labels = np.array([*names, *PILE_LABELS], object)[rows.labels].tolist()
    columns = columns or numbered_features(rows.features.shape[1])
    # Not columns: programs take all those after the keys as features.
    notes = {"digests": b64encode(rows.digests.tobytes())}
    if rows.marks is not None:
        notes["marks"] = b64encode(zlib.compress(rows.marks.tobytes()))
        labels = [as_cell(list(compress(names, marks > 0))) for marks in rows.marks]
    given = {"id": ids, "label": labels, "group": rows.groups.astype(np.int64)}
    keys = {name: arrow_column(values) for name, values in given.items()}
    write_matrix(path, keys, rows.features, columns, **notes)


def read_rows(path: Path, names: Sequence[str]) -> Rows:
    keys, features = read_matrix(path, 3)
    notes, marks = pq.read_metadata(path).metadata, None
    if b"marks" in notes:
        marks = np.frombuffer(bytearray(zlib.decompress(b64decode(notes[b"marks"]))), np.int8)
        marks, labels = marks.reshape(len(keys), len(names)), np.zeros(len(keys), np.int64)
    else:
        number = PILE_LABELS | {name: label for label, name in enumerate(names)}
        labels = np.array([number[name] for name in keys["label"].to_pylist()], np.int64)
    ids = np.array(keys["id"].to_pylist(), np.int64 if keys["id"].type == pa.int64() else object)
    stored = notes.get(b"digests")  # Earlier releases wrote none.
    digests = np.frombuffer(b64decode(stored), "<i8") if stored else number_digests(features)
    groups = np.array(keys["group"].to_pylist(), np.int64)
    return Rows(ids, labels, features, groups, digests, marks)


def write_dataset(folder: Path, dataset: Dataset) -> None:
    encoding = dataset.info.encoding
    attributes = encoding.attribute_names(dataset.descriptions.shape[1])
    keys = {"name": arrow_column(list(dataset.names))}
    write_json(folder / "info.json", dataset.info.model_dump())
    write_matrix(folder / "classes.parquet", keys, dataset.descriptions, attributes)
    if dataset.named is not None:
        write_matrix(folder / "named.parquet", keys, dataset.named, encoding.features)
    write_rows(folder / "train.parquet", dataset.train, dataset.names, encoding.row_columns)
    if dataset.pile:
        write_rows(folder / "pile.parquet", dataset.pile, [], encoding.row_columns)


def read_classes(folder: Path) -> tuple[Info, list[str], Array]:
    """A data set's facts, class names and descriptions, without its rows."""
    keys, descriptions = read_matrix(folder / "classes.parquet", 1)
    info = Info.model_validate(read_json(folder / "info.json"))
    return info, keys["name"].to_pylist(), descriptions


def read_dataset(folder: Path) -> Dataset:
    info, names, descriptions = read_classes(folder)
    named = read_matrix(path, 1)[1] if (path := folder / "named.parquet").exists() else None
    pile = read_rows(path, []) if (path := folder / "pile.parquet").exists() else None
    train = read_rows(folder / "train.parquet", names)
    return Dataset(info, names, descriptions, train, named, pile)
