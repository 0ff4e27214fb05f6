"""Samples from a table: columns of features, the paths of photos, or texts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from tgg.base import limits
from tgg.base.errors import TggError, some, warn
from tgg.base.spreadsheet import as_typed
from tgg.protocol.dataset import Encoding
from tgg.readers.samples.samples import (
    NOT_FEATURES,
    SPLITS,
    SUGGESTED,
    Kind,
    Samples,
    kind_of,
    sides,
)
from tgg.readers.tables.cells import number
from tgg.readers.tables.chunk import TRUTH
from tgg.readers.tables.tables import Chunk, check_size, read_chunks

FEWEST_FEATURES_BESIDE_ITEMS = 16
ITEM_COLUMN = {"photos": "path", "texts": "text"}


def table_samples(
    path: Path, encoding: Encoding | None = None, labelled: bool = True
) -> Iterator[Samples]:
    """A chunk at a time. Without a model's `encoding`, the header says what the rows are."""
    landmarks = ["label", "path", "text"]
    landmarks += [] if labelled or encoding else ["id", "f0"]
    if encoding:  # An error names the first few.
        item = [ITEM_COLUMN[kind]] if (kind := kind_of(encoding)) != "features" else []
        landmarks = list(dict.fromkeys([*item, *encoding.features, "id", *landmarks]))
    has_test = cache(lambda: any("test" in read_splits(c) for c in read_chunks(path, landmarks)))
    done = left_out = 0
    for chunk in read_chunks(path, landmarks, empty=encoding is None):
        if not done:
            kind, columns = expected_in(chunk, encoding) if encoding else found_in(chunk)
            if encoding is None:
                check_size(chunk, len(columns))
        samples = chunk_samples(chunk, kind, columns, path.parent, done)
        if labelled and len(chunk):
            samples = with_labels(samples, chunk, has_test)
        done, left_out = done + len(chunk), left_out + len(chunk) - len(samples)
        yield samples
    if left_out:
        warn(f"{path}: {left_out:,} rows have no label yet, and are left out.")


def with_labels(samples: Samples, chunk: Chunk, has_test: Callable[[], bool]) -> Samples:
    """Rows that were picked for labelling are no fair pile, so the unanswered ones are left out."""
    labels, splits = read_labels(chunk), read_splits(chunk)
    samples = replace(samples, labels=labels, splits=sides(splits, "val" in splits and has_test()))
    if SUGGESTED in chunk:
        return replace(samples, picked=True).take(row for row, label in enumerate(labels) if label)
    return samples


def found_in(chunk: Chunk) -> tuple[Kind, list[str]]:
    """Beside a path or a text, a few columns are notes, and many are the features."""
    columns = chunk.others(NOT_FEATURES)
    kind: Kind = "photos" if "path" in chunk else "texts" if "text" in chunk else "features"
    top = chunk.take(np.arange(min(len(chunk), 5)))
    numeric = (name for name in columns if not len(top) or any(map(_is_number, top.text(name))))
    count = len(list(islice(numeric, FEWEST_FEATURES_BESIDE_ITEMS)))
    if kind == "features" and not count:
        remedy = f"Rename one of {some(columns)}" if columns else "Add one"
        raise TggError(
            f'{chunk.path}, header: there are no feature columns, no "path" column for photos and '
            f'no "text" column. {remedy}, or add columns of numbers.'
        )
    if kind == "features" or count == FEWEST_FEATURES_BESIDE_ITEMS:
        return "features", columns
    if columns:
        warn(
            f"{chunk.path}: the {kind} in {ITEM_COLUMN[kind]} are used, "
            f"and the columns {some(columns)} are not."
        )
    return kind, []


def expected_in(chunk: Chunk, encoding: Encoding) -> tuple[Kind, list[str]]:
    """A model of photos or texts also takes rows that are already encoded."""
    kind = kind_of(encoding)
    if kind == "features" or all(name in chunk for name in encoding.features):
        has_inner = encoding.inner and encoding.row_columns[-1] in chunk
        chunk.require(columns := encoding.row_columns if has_inner else encoding.features)
        return "features", columns
    chunk.require([ITEM_COLUMN[kind]])
    return kind, []


def chunk_samples(
    chunk: Chunk, kind: Kind, columns: list[str], folder: Path, done: int = 0
) -> Samples:
    """Without labels. Paths start at `folder`, and `done` rows came before these."""
    items: list[Path] | list[str] = []
    if kind != "features":
        items = filled(chunk, ITEM_COLUMN[kind])
    for row, text in enumerate(items if kind == "texts" else []):
        if (size := len(str(text))) > limits.CHARACTERS:
            problem = f"the text has {size:,} characters, but the limit is {limits.CHARACTERS:,}"
            raise chunk.error(row, f"{problem}. Shorten it: an encoder reads only its start.")
    if kind != "texts" and "path" in chunk:
        items = photo_paths(folder, map(as_typed, chunk.text("path")))
    elif kind == "features" and "text" in chunk:
        items = chunk.text("text")
    key = "id" if "id" in chunk else "path" if kind == "photos" else None
    return Samples(
        chunk.path,
        kind,
        chunk.keys(key) if key else range(done + 1, done + len(chunk) + 1),
        list(items),
        groups=chunk.text("group") if "group" in chunk else [],
        places=chunk.places(),
        columns=columns,
        features=chunk.numbers(columns)
        if columns and len(chunk)
        else np.empty((0, len(columns)), np.float32),
    )


def photo_paths(folder: Path, cells: Iterable[str]) -> list[Path]:
    return [folder / cell.replace("\\", "/") for cell in cells]


def filled(chunk: Chunk, column: str) -> list[str]:
    chunk.require([column])
    cells = chunk.text(column)
    if "" in cells:
        raise chunk.error(cells.index(""), f"the {column} is blank. Fill it in, or remove the row.")
    return list(map(as_typed, cells))


def read_labels(chunk: Chunk) -> list[str]:
    """A blank is a row of the pile."""
    chunk.require(["label"])
    return list(map(as_typed, chunk.text("label")))


def read_splits(chunk: Chunk) -> list[str]:
    cells = [cell.casefold() for cell in chunk.text("split")] if "split" in chunk else []
    for row, cell in enumerate(cells):
        if cell not in SPLITS:
            raise chunk.error(row, f'split is "{cell[:40]}". Enter train, val or test.')
    return [SPLITS[cell] for cell in cells]


def _is_number(cell: str) -> bool:
    return number(cell) is not None or cell.lower() in TRUTH
