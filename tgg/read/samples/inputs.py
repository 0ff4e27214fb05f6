"""Rows from any source. `sample_batches` alone decides what a source is, and who reads it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.vectors import Array
from tgg.core.data.rows import Origin
from tgg.read.samples.folders import folder_samples, is_listing, is_text, photo_id
from tgg.read.samples.listing import is_photo
from tgg.read.samples.memory import memory_samples
from tgg.read.samples.sample_table import table_samples
from tgg.read.samples.samples import (
    NOT_FEATURES,
    ROWS_ENCODED_AT_ONCE,
    Encodes,
    LabelUse,
    Samples,
    blanks_warning,
    encoded_and_kept,
    kind_of,
)
from tgg.read.samples.source_folder import table_of_samples
from tgg.read.tables.cells import fold_name
from tgg.read.tables.tables import READERS

if TYPE_CHECKING:
    from tgg.core.data.dataset import Encoding


def sample_batches(
    source: Any,
    encoding: Encoding | None = None,
    labels: LabelUse = "ignored",
    reading: Reading = PLAIN,
) -> Iterable[Samples]:
    """Read a table, a folder, a photo, lines of text or rows in memory, without encoding them.

    The rows must be of the kind that a model's `encoding` takes. Without one, the source and
    `reading` say what they are. A file is read only as its batches are asked for.
    """
    kind, reading = (kind_of(encoding), encoding.reading) if encoding else (None, reading)
    if (path := as_path(source, encoding)) is None:
        samples = memory_samples(source, encoding, labels, reading)
        return [] if samples is None else [samples]
    path.stat()
    if path.is_dir():
        wants_every_photo = kind == "photos" and labels == "ignored"
        if not wants_every_photo and (table := table_of_samples(path)):
            return table_samples(table, encoding, labels, reading)
        return [_by_class(folder_samples(path, kind, labels, reading))]
    if labels != "ignored" and is_listing(path):
        return [_by_class(folder_samples(path.parent, kind, labels, reading))]
    if labels == "required":
        if is_photo(path):
            raise TggError(f"{path}: a photo has no label. Give a folder of class folders.")
    elif is_photo(path) or (kind == "photos" and path.suffix.lower() not in READERS):
        return [Samples(str(path), "photos", [photo_id(path, path.parent)], [path])]
    elif kind in ("texts", None) and is_text(path) and not _has_header(path, reading):
        return _lines(path, reading)
    return table_samples(path, encoding, labels, reading)


def _by_class(samples: Samples) -> Samples:
    return replace(samples, origin=Origin.BY_CLASS)


def as_path(source: Any, encoding: Encoding | None) -> Path | None:
    """The path that a source names, if any. To a model of texts, most strings are texts."""
    if isinstance(source, str) and encoding and encoding.text_rows:
        is_table = source.lower().endswith(tuple(READERS)) and os.path.isfile(source)  # noqa: PTH113
        return Path(source) if is_table else None
    return Path(source) if isinstance(source, str | PathLike) else None


def read_samples(
    source: Any, encoding: Encoding, runtime: Encodes, labels: LabelUse = "ignored"
) -> Iterator[Samples]:
    """Read and encode the rows to classify, a batch at a time.

    A row whose text or path is blank keeps its place, with features that are all zero. Answers are
    matched to rows in memory by position, so there an unreadable photo is refused, not left out.
    """
    path, found, blanks, first_blank = as_path(source, encoding), False, 0, ""
    for batch in sample_batches(source, encoding, labels):
        for piece in batch.pieces() if path else [batch]:
            if count := len(piece) - len(piece.filled):
                first_blank = first_blank or piece.where(piece.items.index(""))
                piece, blanks = (
                    _encoded_with_blanks(piece, encoding, runtime, not path),
                    blanks + count,
                )
            else:
                piece, _ = encoded_and_kept(piece, encoding, runtime, strict=not path)
            if len(piece) or not path:
                found = True
                yield piece
    if not found:
        raise nothing_to_read(path, encoding)
    if blanks:
        warn(blanks_warning(first_blank, kind_of(encoding), blanks, "given no class"))


def read_batches(
    path: Path, encoding: Encoding, runtime: Encodes
) -> Iterator[tuple[list[Any], Array]]:
    return ((list(batch.ids), batch.features) for batch in read_samples(path, encoding, runtime))


def as_features(source: Any, encoding: Encoding, runtime: Encodes) -> Array:
    first, *others = (batch.features for batch in read_samples(source, encoding, runtime))
    return np.concatenate([first, *others]) if others else first


def are_blank(features: Array, encoding: Encoding) -> Array:
    """Which rows from `read_samples` had a blank text or path."""
    return np.asarray(~features.any(axis=1) & (kind_of(encoding) != "features"))


def nothing_to_read(place: object, encoding: Encoding) -> TggError:
    if encoding.text_rows:
        return TggError(f"{place}: there is no text here. Give a table of texts, or .txt files.")
    return TggError(f"{place}: there is no readable image here. Give a table or JPEG or PNG files.")


def _encoded_with_blanks(
    samples: Samples, encoding: Encoding, runtime: Encodes, strict: bool
) -> Samples:
    filled = np.array(samples.filled, np.int64)
    done, kept = encoded_and_kept(samples.take(filled), encoding, runtime, strict)
    features = np.zeros((len(samples), done.features.shape[1]), np.float32)
    digests = np.zeros(len(samples), np.int64)
    features[filled[kept]], digests[filled[kept]] = done.features, done.digests
    stay = np.delete(np.arange(len(samples)), np.delete(filled, kept))
    return replace(samples, features=features, digests=digests.tolist()).take(stay)


def _has_header(path: Path, reading: Reading) -> bool:
    """Whether a .txt file is a table. A sentence too may have the word "text" between commas."""
    with reading.opened(path) as file:
        first = file.readline(limits.CHARACTERS)
    header = {fold_name(cell.strip().strip('"')) for cell in re.split(r"[,;\t|]", first)}
    named = set(map(fold_name, reading.names_of(*reading.columns)))
    is_header = "\t" in first or len(header & {*named, *NOT_FEATURES}) > 1 or ", " not in first
    has_texts = header & {"text", *map(fold_name, reading.names_of("text"))}
    return "text" in reading.named or bool(has_texts and len(header) > 1 and is_header)


def _lines(path: Path, reading: Reading) -> Iterator[Samples]:
    """Read a text a line, with the line's number as its id."""
    with reading.opened(path) as file:
        numbered = enumerate(map(str.strip, file), 1)
        lines = ((line, text) for line, text in numbered if text and (line, text) != (1, "text"))
        while batch := dict(islice(lines, ROWS_ENCODED_AT_ONCE)):
            yield Samples(str(path), "texts", list(batch), list(batch.values()))
