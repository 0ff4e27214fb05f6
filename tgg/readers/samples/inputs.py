"""Rows to classify, from files or from memory, as the features that a model expects."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tgg.base.errors import TggError
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime
from tgg.protocol.dataset import Encoding
from tgg.readers.samples.folders import is_photo, only_photos, photo_id, walk
from tgg.readers.samples.memory import model_samples
from tgg.readers.samples.sample_table import table_samples
from tgg.readers.samples.samples import ENCODED_AT_ONCE, Samples, encoded, kind_of
from tgg.readers.samples.source_folder import SAMPLE_FILES, find_one
from tgg.readers.tables.tables import TABLE_SUFFIXES, fold_name

Batch = tuple[list[Any], Array]


def read_samples(rows: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Samples]:
    """Encoded, a batch at a time: a table, a photo, a folder, lines of text, or rows in memory."""
    if not (path := as_path(rows, encoding)):
        yield all_encoded(model_samples(rows, encoding), encoding, runtime)
        return
    found = False
    for samples in samples_at(path, encoding):
        for piece in samples.pieces():
            if len(piece := encoded(piece, encoding, runtime)):
                found = True
                yield piece
    if not found:
        raise nothing_to_read(path, encoding)


def nothing_to_read(place: object, encoding: Encoding) -> TggError:
    if encoding.text_rows:
        return TggError(f'{place}: there is no text here. Give a table with a "text" column.')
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


def samples_at(path: Path, encoding: Encoding | None) -> Iterator[Samples]:
    """Without a model's `encoding`, the files say what the rows are."""
    path.stat()
    kind, suffix = encoding and kind_of(encoding), path.suffix.lower()
    if path.is_dir():
        if kind != "photos" and (table := find_one(path, SAMPLE_FILES)):
            yield from table_samples(table, encoding, labelled=False)
        else:
            photos = only_photos(path, list(walk(path)))
            ids = [photo_id(photo, path) for photo in photos]
            yield Samples(str(path), "photos", ids, photos)
    elif is_photo(path) or (kind == "photos" and suffix not in TABLE_SUFFIXES):
        yield Samples(str(path), "photos", [photo_id(path, path.parent)], [path])
    elif kind in ("texts", None) and suffix == ".txt":
        yield from _lines(path, encoding)
    else:
        yield from table_samples(path, encoding, labelled=False)


def _lines(path: Path, encoding: Encoding | None) -> Iterator[Samples]:
    """A text a line, with the line's number as its id, unless the first is a table's header."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            first = file.readline()
            header = {fold_name(cell) for cell in re.split(r"[,;\t|]", first)}
            if "text" in header and len(header) > 1:
                yield from table_samples(path, encoding, labelled=False)
                return
            numbered = enumerate(map(str.strip, chain([first], file)), 1)
            lines = (line for line in numbered if line[1] and line != (1, "text"))
            while batch := dict(islice(lines, ENCODED_AT_ONCE)):
                yield Samples(str(path), "texts", list(batch), list(batch.values()))
    except UnicodeDecodeError:
        raise TggError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
