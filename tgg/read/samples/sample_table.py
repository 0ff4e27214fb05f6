"""Samples from a table: columns of features, the paths of photos, or texts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, did_you_mean, some, warn
from tgg.core.base.reading import PLAIN, Reading, flag_for
from tgg.core.data.rows import Origin
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.samples.ids import RepeatedIds
from tgg.read.samples.labels import BLANK, NO_LABELS, UNANSWERED, list_items
from tgg.read.samples.photos import HeldPhoto, PhotoFinder
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    LEARNED,
    NOT_FEATURES,
    PICKED,
    SAMPLED,
    SPLIT_WORDS,
    SUGGESTED,
    Kind,
    LabelUse,
    Samples,
    kind_of,
    train_or_test,
)
from tgg.read.samples.usual_names import CELLS_LOOKED_AT, with_any_roles
from tgg.read.samples.verdicts import label_cells
from tgg.read.tables.cells import fold_name, number
from tgg.read.tables.chunk import TRUTH_VALUES, Chunk
from tgg.read.tables.roles import LABEL_COLUMNS
from tgg.read.tables.tables import check_size, read_chunks

if TYPE_CHECKING:
    from tgg.core.data.dataset import Encoding

FEWEST_FEATURES_BESIDE_ITEMS = 16


def table_samples(
    path: Path,
    encoding: Encoding | None = None,
    labels: LabelUse = "required",
    reading: Reading = PLAIN,
) -> Iterator[Samples]:
    """Read a table a chunk at a time. With no `encoding`, its header says what the rows are."""
    needs_labels = labels == "required"
    chunks = partial(
        table_chunks, path, _header_names(encoding, needs_labels), reading, needs_labels
    )
    has_test = cache(lambda: any("test" in read_splits(chunk) for chunk in chunks()))
    done, left_out, ids, finder = 0, 0, RepeatedIds(), PhotoFinder(path)
    for chunk in chunks(empty=encoding is None):
        if not done:
            kind, columns = expected_in(chunk, encoding) if encoding else found_in(chunk, reading)
            if encoding is None:
                check_size(chunk, len(columns))
            if needs_labels and all(name in chunk for name in LABEL_COLUMNS):
                warn(
                    f'{path}: "label" is read, and "labels" is not. For that, use --labels-column.'
                )
        samples = chunk_samples(chunk, kind, columns, finder, done)
        samples = replace(samples, all_columns=chunk.as_table()) if reading.keep else samples
        samples = with_strata(samples, chunk, reading)
        ids.note(samples)
        samples = with_labels(samples, chunk, labels if len(chunk) else "optional", has_test)
        done, left_out = done + len(chunk), left_out + len(chunk) - len(samples)
        yield samples
    ids.report()
    if left_out:
        warn(f"{path}: {left_out:,} rows have no label yet, and are left out.")


def table_chunks(
    path: Path, names: list[str], reading: Reading, needs_labels: bool = True, empty: bool = False
) -> Iterator[Chunk]:
    """Read chunks whose columns are named for their roles. The header has one of `names`."""
    named, finder = reading.names_of(*reading.columns), PhotoFinder(path)
    for chunk in read_chunks(path, [*named, *names], empty=empty, reading=reading):
        told = reading.but(named=()) if _is_ours(chunk) else reading
        yield with_any_roles(chunk, told, needs_labels, finder)


def _is_ours(chunk: Chunk) -> bool:
    """Whether it is a table of ours to label. That has the usual names, whatever the user's has."""
    return SUGGESTED in chunk or PICKED in chunk


def _header_names(encoding: Encoding | None, needs_labels: bool) -> list[str]:
    """The names by which a header is known. An error lists the first few."""
    usual = ["label", "path", "text", "labels", "image", "filename", "choice"]
    if not encoding:
        return usual + ([] if needs_labels else ["id", "f0"])
    item = [ITEM_COLUMN[kind]] if (kind := kind_of(encoding)) != "features" else []
    return list(dict.fromkeys([*item, *encoding.features, "id", *usual]))


def is_sample(chunk: Chunk) -> bool:
    """Whether `tgg next --random` wrote the table."""
    return PICKED in chunk and SUGGESTED not in chunk and SAMPLED in chunk.text(PICKED)


def with_strata(samples: Samples, chunk: Chunk, reading: Reading) -> Samples:
    """Add the column to count by, under the file's own name for it."""
    if not (name := reading.by):
        return samples
    name = next((n for n in chunk.names if fold_name(chunk.title(n)) == fold_name(name)), name)
    if name not in chunk:
        raise TggError(
            f'{chunk.path}, header: there is no column "{name}". {chunk.listing}. Check --by.'
            f"{did_you_mean(name, chunk.names)}"
        )
    return replace(samples, strata=list(map(as_typed, chunk.text(name))))


def with_labels(
    samples: Samples, chunk: Chunk, labels: LabelUse, has_test: Callable[[], bool] = lambda: False
) -> Samples:
    """Add the chunk's labels and splits. `has_test` tells whether another chunk has test rows."""
    if labels == "ignored":
        return samples
    splits = read_splits(chunk)
    splits = train_or_test(splits, "test" in splits or ("val" in splits and has_test()))
    samples = replace(samples, splits=splits)
    if labels == "required" or has_labels(chunk):
        samples = replace(samples, **read_labels(chunk))
    if labels == "required" and SUGGESTED in chunk:
        # Rows that were picked for labelling are no fair pile, so the unanswered are left out.
        return replace(samples, origin=Origin.PICKED).answered()
    return samples


def found_in(chunk: Chunk, reading: Reading = PLAIN) -> tuple[Kind, list[str]]:
    """Tell what kind of rows a table has, and which columns are their features.

    Beside a path or a text, a few columns are notes, and many are the features.
    """
    columns = chunk.others(NOT_FEATURES)
    kind: Kind = "photos" if "path" in chunk else "texts" if "text" in chunk else "features"
    if ITEM_COLUMN.get(kind) in reading.columns:
        return kind, []
    top = chunk.first(CELLS_LOOKED_AT)

    def cells(name: str) -> list[str]:
        return list(chain(*top.repeats(name)))

    numeric = (name for name in columns if not len(top) or any(map(_is_number, cells(name))))
    count = len(list(islice(numeric, FEWEST_FEATURES_BESIDE_ITEMS)))
    if kind == "features" and (
        not count or count < min(len(columns), FEWEST_FEATURES_BESIDE_ITEMS)
    ):
        words = [n for n in columns if (filled := cells(n)) and not any(map(_is_number, filled))]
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
    """As `found_in`, for a model. One of photos or texts takes encoded rows as well."""
    kind = kind_of(encoding)
    if kind == "features" or all(name in chunk for name in encoding.features):
        has_extra = encoding.extra and encoding.row_columns[-1] in chunk
        chunk.require(columns := encoding.row_columns if has_extra else encoding.features)
        return "features", columns
    chunk.require([ITEM_COLUMN[kind]])
    return kind, []


def chunk_samples(
    chunk: Chunk, kind: Kind, columns: list[str], finder: PhotoFinder, done: int = 0
) -> Samples:
    """Read rows without labels. `done` rows came before these."""
    items: list[Any] = []
    if kind == "texts":
        items = list(map(as_typed, chunk.text("text")))
    for row, text in enumerate(items):
        if (size := len(str(text))) > limits.CHARACTERS:
            problem = f"the text has {size:,} characters, but the limit is {limits.CHARACTERS:,}"
            raise chunk.error(row, f"{problem}. Shorten it.")
    if kind != "texts" and "path" in chunk:
        items = list(map(finder.photo, chunk.photo_cells("path"), chunk.places()))
    elif kind == "features" and "text" in chunk:
        items = chunk.text("text")
    ids: Sequence[Any] = range(done + 1, done + len(chunk) + 1)
    if "id" in chunk:
        ids = chunk.keys("id")
    elif any(isinstance(item, HeldPhoto) for item in items):
        ids = [getattr(item, "name", "") or str(row) for item, row in zip(items, ids, strict=True)]
    elif kind == "photos":
        ids = chunk.keys("path")
    no_features = np.empty((0, len(columns)), np.float32)
    return Samples(
        chunk.path,
        kind,
        ids,
        list(items),
        groups=chunk.text("group") if "group" in chunk else [],
        places=chunk.places(),
        columns=columns,
        features=chunk.numbers(columns) if columns and len(chunk) else no_features,
    )


def filled_cells(chunk: Chunk, column: str) -> list[str]:
    chunk.require([column])
    cells = chunk.text(column)
    if "" in cells:
        raise chunk.error(cells.index(""), f"the {column} is blank. Fill it in, or remove the row.")
    return list(map(as_typed, cells))


def has_labels(chunk: Chunk) -> bool:
    return any(name in chunk for name in LABEL_COLUMNS)


def read_labels(chunk: Chunk) -> dict[str, Any]:
    """Read `labels`, `codes` and `several` for `Samples`. A blank label is a row of the pile."""
    several = "labels" in chunk and "label" not in chunk
    if (column := "labels" if several else "label") not in chunk:
        raise TggError(
            f'{chunk.path}, header: there is no column "label". {chunk.listing}. Name it with '
            f"{flag_for('label')}, or for several labels a row with --labels-column."
            f"{did_you_mean('label', chunk.names)}"
        )
    (labels, unanswered), codes = label_cells(chunk, column), []
    if names := chunk.value_names(column):
        codes, name_of = labels, {"-1": ""} | {str(at): name for at, name in enumerate(names)}
        labels = [
            name_of.get(cell, cell)
            if (items := list_items(cell)) is None
            else json.dumps([name_of.get(code, code) for code in items])
            for cell in codes
        ]
    elif "label_text" in chunk and all(map(_is_number, filter(None, labels))):
        codes, texts = labels, map(as_typed, chunk.text("label_text"))
        labels = [text or code for text, code in zip(texts, codes, strict=True)]
    if several:  # A file of lists has its own way to say "none of them".
        filled = [cell for cell in labels if cell and cell != UNANSWERED]
        chunk.notation.has_lists |= bool(filled) and all(cell[0] == "[" for cell in filled)
        is_ours = _is_ours(chunk)
        blank = "" if chunk.notation.has_lists and not is_ours else BLANK
        if LEARNED in chunk or (is_ours and UNANSWERED in labels):
            blank = NO_LABELS  # Among our own question marks, it was cleared on purpose.
        pairs = zip(labels, unanswered, strict=True)
        labels = ["" if is_unanswered else cell or blank for cell, is_unanswered in pairs]
    return {"labels": labels, "codes": codes, "several": several}


def read_splits(chunk: Chunk) -> list[str]:
    cells = [cell.casefold() for cell in chunk.text("split")] if "split" in chunk else []
    for row, cell in enumerate(cells):
        if cell not in SPLIT_WORDS:
            raise chunk.error(
                row,
                f'split is "{cell[:40]}". Enter train, val or test, '
                "or rename the column if it means something else.",
            )
    return [SPLIT_WORDS[cell] for cell in cells]


def _is_number(cell: str) -> bool:
    return number(cell) is not None or cell.lower() in TRUTH_VALUES
