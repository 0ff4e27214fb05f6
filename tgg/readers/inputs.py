"""Rows to classify, from files, data frames or arrays, as the features that a model expects."""

from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tgg.base.errors import TggError
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime, encode_images
from tgg.encoders.images import IMAGE_SUFFIXES, find_images
from tgg.protocol.dataset import Encoding
from tgg.readers.samples import image_paths
from tgg.readers.tables import Chunk, frame_chunk, read_chunks

IMAGES_AT_ONCE = 4_096
Batch = tuple[list[Any], Array]


def read_batches(path: Path, encoding: Encoding, device: str) -> Iterator[Batch]:
    """Ids and features from a table, an image or a folder of images, a batch at a time."""
    path.stat()
    found = False
    for ids, features in _batches(path, encoding, device):
        if ids:
            found = True
            yield ids, features
    if not found:
        raise TggError(
            f"{path}: there is no readable image here. Give a table or JPEG or PNG files."
        )


def _batches(path: Path, encoding: Encoding, device: str) -> Iterator[Batch]:
    if path.is_dir():
        images = find_images(path)
        while paths := list(islice(images, IMAGES_AT_ONCE)):
            ids = [image.relative_to(path).as_posix() for image in paths]
            yield _images(ids, paths, encoding, device)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        yield _images([path.name], [path], encoding, device)
    else:
        done = 0
        for chunk in read_chunks(path, [*encoding.features, "path", "id", "label"]):
            by_path = (
                encoding.image_encoder and "path" in chunk and encoding.features[0] not in chunk
            )
            key = "id" if "id" in chunk else "path" if by_path else None
            keys = chunk.keys(key) if key else list(range(done + 1, done + len(chunk) + 1))
            done += len(chunk)
            if by_path:
                yield _images(keys, image_paths(chunk), encoding, device)
            else:
                chunk.require(encoding.features)
                yield keys, chunk.numbers(encoding.features)


def _images(ids: list[Any], paths: Sequence[Path], encoding: Encoding, device: str) -> Batch:
    if not encoding.image_encoder:
        raise TggError(
            f"{paths[0]}: this model was trained on feature columns, not on images. "
            "Give a table with the same columns."
        )
    read, features = encode_images(paths, encoding, Runtime(device))
    return [ids[at] for at in read], features


def as_features(rows: Any, encoding: Encoding, device: str) -> Array:
    """From an array, a data frame, a path, or a list of image paths."""
    if isinstance(rows, str | PathLike):
        return np.concatenate([batch for _, batch in read_batches(Path(rows), encoding, device)])
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], str | PathLike):
        read, features = _images(list(range(len(rows))), list(map(Path, rows)), encoding, device)
        if unread := sorted(set(range(len(rows))) - set(read)):
            raise TggError(f"{rows[unread[0]]}: it cannot be read as an image. Remove it.")
        return features
    if has_named_columns(rows):
        chunk = as_chunk("the data frame", rows)
        chunk.require(encoding.features)
        return chunk.numbers(encoding.features)
    matrix = as_matrix(rows, "the rows")
    if matrix.shape[1] != len(encoding.features):
        raise TggError(
            f"the rows have {matrix.shape[1]} columns, but the model was trained on "
            f"{len(encoding.features)}. Give the same features."
        )
    return matrix


def has_named_columns(rows: Any) -> bool:
    return any(isinstance(name, str) for name in getattr(rows, "columns", ()))


def as_chunk(place: str, frame: Any) -> Chunk:
    """A data frame as a table. Columns of mixed objects become text, to be read like a file's."""
    arrays = [
        pa.array(column.to_numpy())
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb"
        else pa.array(column.astype(object).where(column.notna(), "").astype(str), pa.string())
        for _, column in frame.items()
    ]
    return frame_chunk(place, pa.table(arrays, names=list(map(str, frame.columns))))


def as_matrix(values: Any, what: str) -> Array:
    try:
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
