"""Rows to classify, from files or from memory, as the features that a model expects."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime
from tgg.read.samples.folders import (
    file_samples,
    is_photo,
    is_text,
    kind_among,
    only,
    photo_id,
    walk,
)
from tgg.read.samples.memory import model_samples
from tgg.read.samples.sample_table import table_samples
from tgg.read.samples.samples import (
    ENCODED_AT_ONCE,
    NOT_FEATURES,
    Samples,
    blanks_line,
    encoded,
    kind_of,
)
from tgg.read.samples.source_folder import SAMPLE_FILES, find_one
from tgg.read.tables.tables import TABLE_SUFFIXES, fold_name

Batch = tuple[list[Any], Array]


def read_samples(rows: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Samples]:
    """Encoded, a batch at a time: a table, a photo, a folder, lines of text, or rows in memory.

    A row whose text or path is blank keeps its place, with features that are all zero.
    """
    path, found, blanks, first = as_path(rows, encoding), False, 0, ""
    batches = samples_at(path, encoding) if path else [model_samples(rows, encoding)]
    for piece in (own for b in batches for own in (b.pieces() if path else [b])):
        filled, encode = piece.filled, encoded if path else all_encoded
        if len(filled) < len(piece):
            first, blanks = (
                first or piece.where(piece.items.index("")),
                blanks + len(piece) - len(filled),
            )
            places = replace(piece, ids=range(len(piece))).take(filled)
            piece = _beside_blanks(piece, encode(places, encoding, runtime))
        else:
            piece = encode(piece, encoding, runtime)
        if len(piece) or not path:
            found = True
            yield piece
    if not found:
        raise nothing_to_read(path, encoding)
    if blanks:
        warn(blanks_line(first, kind_of(encoding), blanks, "given no class"))


def _beside_blanks(piece: Samples, done: Samples) -> Samples:
    """The ids of `done` are places in `piece`."""
    features = np.zeros((len(piece), done.features.shape[1]), np.float32)
    digests, read = np.zeros(len(piece), np.int64), np.array(done.ids, np.int64)
    features[read], digests[read] = done.features, done.digests
    stay = np.union1d(read, np.setdiff1d(np.arange(len(piece)), piece.filled))
    return replace(piece, features=features, digests=digests.tolist()).take(stay)


def are_blank(features: Array, encoding: Encoding) -> Array:
    return np.asarray(~features.any(axis=1) & (kind_of(encoding) != "features"))


def nothing_to_read(place: object, encoding: Encoding) -> TggError:
    if encoding.text_rows:
        return TggError(f"{place}: there is no text here. Give a table of texts, or .txt files.")
    return TggError(f"{place}: there is no readable image here. Give a table or JPEG or PNG files.")


def read_batches(path: Path, encoding: Encoding, runtime: Runtime) -> Iterator[Batch]:
    return ((list(own.ids), own.features) for own in read_samples(path, encoding, runtime))


def as_features(rows: Any, encoding: Encoding, runtime: Runtime) -> Array:
    first, *others = (own.features for own in read_samples(rows, encoding, runtime))
    return np.concatenate([first, *others]) if others else first


def as_path(rows: Any, encoding: Encoding) -> Path | None:
    """For a model of texts, a string is a text unless it names a table that exists."""
    if isinstance(rows, str) and encoding.text_rows:
        is_table = rows.lower().endswith(TABLE_SUFFIXES) and os.path.isfile(rows)  # noqa: PTH113
        return Path(rows) if is_table else None
    return Path(rows) if isinstance(rows, str | PathLike) else None


def all_encoded(samples: Samples, encoding: Encoding, runtime: Runtime) -> Samples:
    """Answers are matched to rows in memory by position, so none may be left out."""
    done = encoded(replace(samples, ids=range(len(samples))), encoding, runtime)
    if len(done) < len(samples):
        row = min(set(range(len(samples))) - set(done.ids))
        place = item if isinstance(item := samples.items[row], Path) else samples.where(row)
        raise TggError(f"{place}: it cannot be read as an image. Remove it.")
    return replace(done, ids=samples.ids)


def samples_at(
    path: Path, encoding: Encoding | None, reading: Reading = PLAIN
) -> Iterator[Samples]:
    """Without a model's `encoding`, the files and `reading` say what the rows are."""
    path.stat()
    kind, suffix = encoding and kind_of(encoding), path.suffix.lower()
    reading = encoding.reading if encoding else reading
    if path.is_dir():
        if kind != "photos" and (table := find_one(path, SAMPLE_FILES)):
            yield from table_samples(table, encoding, False, reading)
        else:
            files = list(walk(path))
            held = "photos" if kind == "photos" else kind_among(files)
            held = "texts" if kind == "texts" and any(map(is_text, files)) else held
            yield file_samples(path, held, only(held, path, files), reading)
    elif is_photo(path) or (kind == "photos" and suffix not in TABLE_SUFFIXES):
        yield Samples(str(path), "photos", [photo_id(path, path.parent)], [path])
    elif kind in ("texts", None) and is_text(path) and not _is_table(path, reading):
        yield from _lines(path, reading)
    else:
        yield from table_samples(path, encoding, False, reading)


def _is_table(path: Path, reading: Reading) -> bool:
    """A sentence may have "text" between commas, but a header's other cells are names too."""
    with reading.opened(path) as file:
        first = file.readline(limits.CHARACTERS)
    header = {fold_name(cell.strip().strip('"')) for cell in re.split(r"[,;\t|]", first)}
    named = {fold_name(name) for names in reading.columns.values() for name in names}
    is_header = "\t" in first or len(header & {*named, *NOT_FEATURES}) > 1 or ", " not in first
    has_texts = header & {"text", *map(fold_name, reading.columns.get("text", []))}
    return "text" in reading.named or bool(has_texts and len(header) > 1 and is_header)


def _lines(path: Path, reading: Reading) -> Iterator[Samples]:
    """A text a line, with the line's number as its id."""
    with reading.opened(path) as file:
        lines = (own for own in enumerate(map(str.strip, file), 1) if own[1] and own != (1, "text"))
        while batch := dict(islice(lines, ENCODED_AT_ONCE)):
            yield Samples(str(path), "texts", list(batch), list(batch.values()))
