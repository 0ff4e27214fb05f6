"""Labelled rows for a trained model, in any layout that training takes, a batch at a time."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime
from tgg.read.samples.folders import folder_samples, is_listing, is_photo, subfolders
from tgg.read.samples.inputs import all_encoded, as_path
from tgg.read.samples.labels import as_cells, listed, with_clear_labels
from tgg.read.samples.memory import as_chunk, has_named_columns, label_texts, model_samples
from tgg.read.samples.sample_table import (
    read_labels,
    read_splits,
    table_chunks,
    table_samples,
    with_labels,
)
from tgg.read.samples.samples import Samples, encoded, without_blanks
from tgg.read.samples.source_folder import SAMPLE_FILES, contents, find_one
from tgg.read.tables.roles import with_roles
from tgg.read.tables.tables import Chunk

Shown = Path | str | None


def read_labelled(
    source: Any, encoding: Encoding, runtime: Runtime, known: Sequence[str], labels: Any = None
) -> Iterator[Samples]:
    """`known` are the model's classes. `labels` go with rows in memory."""
    path = as_path(source, encoding)
    if path and labels is not None:
        raise TggError(f"{path}: a file or folder brings its own labels. Give no others.")
    found = False
    batches = _samples_at(path, encoding) if path else [_in_memory(source, encoding, known, labels)]
    for samples in batches:
        found |= len(samples) > 0 and samples.kind != "photos"
        for piece in without_blanks(with_clear_labels(samples, known, encoding.several)).pieces():
            if len(piece := (encoded if path else all_encoded)(piece, encoding, runtime)):
                found = True
                yield piece
    if not found:
        raise TggError(
            f"{path or 'the rows'}: there is no labelled row that can be read. Give a folder of "
            "class folders, or a table in which some labels are filled in."
        )


def labels_in(source: Any, reading: Reading) -> set[str]:
    """The labels that an input has, if any. Nothing is encoded, and nothing is refused."""
    try:
        if has_named_columns(source):
            chunks: Iterable[Chunk] = [with_roles(as_chunk("the data frame", source), reading)]
        elif not isinstance(source, str | PathLike) or not os.path.exists(source):  # noqa: PTH110
            return set()
        elif (path := Path(source)).is_dir() and not find_one(path, SAMPLE_FILES):
            return set(folder_samples(path, reading)[0].labels) if subfolders(path) else set()
        else:
            table = find_one(path, SAMPLE_FILES) if path.is_dir() else path
            chunks = table_chunks(table or path, ["label"], reading)
        cells = {
            cell for chunk in chunks if "label" in chunk for cell in read_labels(chunk)["labels"]
        }
        return {name for cell in cells for name in listed(cell) or [cell]} - {""}
    except TggError:
        return set()


def shown_for(
    folder: Path, ids: Collection[Any], reading: Reading = PLAIN
) -> dict[Any, Path | str]:
    """The photo or the text of each of those rows of a source, where it has one."""
    wanted = {str(key): key for key in ids}
    found: dict[Any, Path | str] = {}
    for samples in contents(folder, reading=reading).samples or []:
        if not samples.items:
            break
        for key, item in zip(samples.ids, samples.items, strict=True):
            if str(key) in wanted:
                found[wanted[str(key)]] = item
    return found


def _samples_at(path: Path, encoding: Encoding) -> Iterable[Samples]:
    path.stat()
    if path.is_dir():
        return contents(path, encoding).samples or []
    if is_photo(path):
        raise TggError(f"{path}: a photo has no label. Give a folder of class folders.")
    if is_listing(path):
        return [folder_samples(path.parent, encoding.reading)[0]]
    return table_samples(path, encoding)


def _in_memory(rows: Any, encoding: Encoding, known: Sequence[str], labels: Any) -> Samples:
    samples = model_samples(rows, encoding)
    if labels is not None:
        names = as_cells(labels, known) if encoding.several else label_texts(labels)
        if len(names) != len(samples):
            raise TggError(
                f"there are {len(samples):,} rows and {len(names):,} labels. Give one for each."
            )
        return replace(samples, labels=names, several=encoding.several)
    if not has_named_columns(rows):
        raise TggError("the rows have no labels. Give labels, or a data frame with a label column.")
    chunk = with_roles(as_chunk("the data frame", rows), encoding.reading)
    return with_labels(samples, chunk, lambda: "test" in read_splits(chunk))
