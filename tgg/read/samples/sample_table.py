"""Samples from a table: columns of features, the paths of photos, or texts."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, did_you_mean, some, warn
from tgg.core.base.reading import PLAIN, Reading, flag_for
from tgg.core.data.dataset import Encoding
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.samples.copies import RepeatedIds
from tgg.read.samples.labels import BLANK, NO_LABELS, UNANSWERED, listed
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    LEARNED,
    NOT_FEATURES,
    SPLITS,
    SUGGESTED,
    Kind,
    Samples,
    kind_of,
    sides,
)
from tgg.read.tables.cells import number
from tgg.read.tables.chunk import TRUTH
from tgg.read.tables.roles import LABELS, with_roles
from tgg.read.tables.tables import Chunk, check_size, read_chunks

FEWEST_FEATURES_BESIDE_ITEMS = 16


def table_samples(
    path: Path, encoding: Encoding | None = None, labelled: bool = True, reading: Reading = PLAIN
) -> Iterator[Samples]:
    """A chunk at a time. With no model's `encoding`, the header and `reading` say what rows are."""
    reading = encoding.reading if encoding else reading
    chunks = partial(table_chunks, path, _landmarks(encoding, labelled), reading, labelled)
    has_test = cache(lambda: any("test" in read_splits(chunk) for chunk in chunks()))
    done, left_out, ids = 0, 0, RepeatedIds()
    for chunk in chunks(empty=encoding is None):
        if not done:
            kind, columns = expected_in(chunk, encoding) if encoding else found_in(chunk, reading)
            if encoding is None:
                check_size(chunk, len(columns))
            if labelled and all(name in chunk for name in LABELS):
                warn(
                    f'{path}: "label" is read, and "labels" is not. For that, use --labels-column.'
                )
        samples = chunk_samples(chunk, kind, columns, path.parent, done)
        samples = replace(samples, own=chunk.as_table()) if reading.keep else samples
        ids.note(samples)
        if labelled and (len(chunk) or has_labels(chunk)):
            samples = with_labels(samples, chunk, has_test)
        done, left_out = done + len(chunk), left_out + len(chunk) - len(samples)
        yield samples
    ids.report()
    if left_out:
        warn(f"{path}: {left_out:,} rows have no label yet, and are left out.")


def table_chunks(
    path: Path, landmarks: list[str], reading: Reading, labelled: bool = True, empty: bool = False
) -> Iterator[Chunk]:
    """With their columns under the names of their roles, as our own tables have them already."""
    named = [name for names in reading.columns.values() for name in names]
    for chunk in read_chunks(path, [*named, *landmarks], empty=empty, reading=reading):
        yield with_roles(chunk, reading.but(named=()) if SUGGESTED in chunk else reading, labelled)


def _landmarks(encoding: Encoding | None, labelled: bool) -> list[str]:
    """The names by which a header is known. An error gives the first few."""
    usual = ["label", "path", "text", "labels"]
    if not encoding:
        return usual + ([] if labelled else ["id", "f0"])
    item = [ITEM_COLUMN[kind]] if (kind := kind_of(encoding)) != "features" else []
    return list(dict.fromkeys([*item, *encoding.features, "id", *usual]))


def with_labels(samples: Samples, chunk: Chunk, has_test: Callable[[], bool]) -> Samples:
    """Rows that were picked for labelling are no fair pile, so the unanswered ones are left out."""
    splits = read_splits(chunk)
    splits = sides(splits, "val" in splits and has_test())
    samples = replace(samples, splits=splits, **read_labels(chunk))
    if SUGGESTED in chunk:
        return replace(samples, picked=True).answered()
    return samples


def found_in(chunk: Chunk, reading: Reading = PLAIN) -> tuple[Kind, list[str]]:
    """Beside a path or a text, a few columns are notes, and many are the features."""
    columns = chunk.others(NOT_FEATURES)
    kind: Kind = "photos" if "path" in chunk else "texts" if "text" in chunk else "features"
    if ITEM_COLUMN.get(kind) in reading.columns:
        return kind, []
    top = chunk.take(np.arange(min(len(chunk), 5)))
    numeric = (name for name in columns if not len(top) or any(map(_is_number, top.text(name))))
    count = len(list(islice(numeric, FEWEST_FEATURES_BESIDE_ITEMS)))
    if kind == "features" and (
        not count or count < min(len(columns), FEWEST_FEATURES_BESIDE_ITEMS)
    ):
        words = [
            n for n in columns if any(cells := top.text(n)) and not any(map(_is_number, cells))
        ]
        if words or not count:
            found = f"{some(words, 4)} holds no numbers" if words else "no feature columns"
            raise TggError(
                f'{chunk.path}, header: there is no column "text" or "path", and {found}. '
                f"{chunk.listing}. Name the texts with {flag_for('text')}, or the photos with "
                "--path-column. In a table of features, keep only columns of numbers."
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
    items: list[Any] = []
    if kind != "features":
        items = list(map(as_typed, chunk.text(ITEM_COLUMN[kind])))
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


def photo_paths(folder: Path, cells: Iterable[str]) -> list[Any]:
    """A blank stays one."""
    return [cell and folder / cell.replace("\\", "/") for cell in cells]


def filled(chunk: Chunk, column: str) -> list[str]:
    chunk.require([column])
    cells = chunk.text(column)
    if "" in cells:
        raise chunk.error(cells.index(""), f"the {column} is blank. Fill it in, or remove the row.")
    return list(map(as_typed, cells))


def has_labels(chunk: Chunk) -> bool:
    return any(name in chunk for name in LABELS)


def read_labels(chunk: Chunk) -> dict[str, Any]:
    """The fields of `Samples` that hold them. A blank label is a row of the pile."""
    several = "labels" in chunk and "label" not in chunk
    if (column := "labels" if several else "label") not in chunk:
        raise TggError(
            f'{chunk.path}, header: there is no column "label". {chunk.listing}. Name it with '
            f"{flag_for('label')}, or for several labels a row with --labels-column."
            f"{did_you_mean('label', chunk.names)}"
        )
    labels, codes = list(map(as_typed, chunk.text(column))), []
    if names := chunk.value_names(column):
        codes, name_of = labels, {"-1": ""} | {str(at): name for at, name in enumerate(names)}
        labels = [
            name_of.get(cell, cell)
            if (own := listed(cell)) is None
            else json.dumps([name_of.get(code, code) for code in own])
            for cell in codes
        ]
    elif "label_text" in chunk and all(map(_is_number, filter(None, labels))):
        codes, texts = labels, map(as_typed, chunk.text("label_text"))
        labels = [text or code for text, code in zip(texts, codes, strict=True)]
    if several:  # A file of lists has its own way to say "none of them".
        filled = [cell for cell in labels if cell and cell != UNANSWERED]
        chunk.notation.has_lists |= bool(filled) and all(cell[0] == "[" for cell in filled)
        blank = "" if chunk.notation.has_lists and SUGGESTED not in chunk else BLANK
        if LEARNED in chunk or (SUGGESTED in chunk and UNANSWERED in labels):
            blank = NO_LABELS  # Among our own question marks, it was cleared on purpose.
        pairs = zip(labels, chunk.nulls(column), strict=True)
        labels = ["" if is_null or cell == UNANSWERED else cell or blank for cell, is_null in pairs]
    return {"labels": labels, "codes": codes, "several": several}


def read_splits(chunk: Chunk) -> list[str]:
    cells = [cell.casefold() for cell in chunk.text("split")] if "split" in chunk else []
    for row, cell in enumerate(cells):
        if cell not in SPLITS:
            raise chunk.error(
                row,
                f'split is "{cell[:40]}". Enter train, val or test, '
                "or rename the column if it means something else.",
            )
    return [SPLITS[cell] for cell in cells]


def _is_number(cell: str) -> bool:
    return number(cell) is not None or cell.lower() in TRUTH
