"""A source read and checked as far as is possible with no encoder."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tgg.core.base import limits
from tgg.core.base.errors import TggError, did_you_mean, some, warn
from tgg.core.base.slips import MOST_SLIPS, slips
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import NONE, Encoding
from tgg.read.classes.attributes import NOT_ATTRIBUTES, class_names, infer_columns
from tgg.read.classes.descriptions import shares_columns
from tgg.read.samples.copies import distinct_ids
from tgg.read.samples.labels import Finder, marks_of, names_in
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    Kind,
    Samples,
    class_finder,
    pile_label,
    spelling,
    without_blanks,
)
from tgg.read.tables.tables import Chunk, fold_name, frame_chunk
from tgg.read.tables.usable import check_features, check_values


@dataclass(frozen=True)
class Survey:
    """`listed` is false where the labels name the classes. `encoding` has no encoders yet.

    `samples` are those that have a class, and `pile` the others. With several labels a row,
    `labels` is all 0, and `marks` has them.
    """

    table: Chunk
    listed: bool
    samples: Samples
    labels: Array
    is_test: Array
    encoding: Encoding
    notes: list[str]
    pile: Samples
    marks: Array | None = None

    @cached_property
    def names(self) -> list[str]:
        return class_names(self.table)


def survey(
    table: Chunk | None,
    batches: Iterable[Samples] | None,
    text: bool = False,
    more_names: Sequence[str] = (),
    pile: bool = True,
    several: bool = False,
) -> Survey:
    """With no `batches`, the classes say what the rows will be, or `text` asks for texts.

    Without `pile`, every label is a class's name. `several` asks for several labels a row, as a
    `labels` column does.
    """
    notes: list[str] = []
    if batches is None:
        if table is None:
            raise TggError("there are no classes and no rows. Give either, or both.")
        batches, notes = _assumed(table, text)
    samples = _gather(
        (replace(own, several=several or own.several) for own in batches), table, pile
    )
    if text and samples.kind != "texts":
        raise TggError(
            f"{samples.place}: texts were asked for, but the samples are {samples.kind}. "
            'Leave that option off, or give a table with a "text" column.'
        )
    listed = table is not None
    known = class_names(table) if table else more_names if pile else samples.labels
    samples, others = _apart(samples, known, listed, notes)
    if table is None:
        given = [*_named_by(samples, class_finder([])), *more_names]
        table = names_table(samples.place, _names_in(samples.place, given))
        _warn_of_slips(samples, class_names(table))
        notes.append("There is no table of classes, so the labels name them.")
    names = class_names(table)
    number, marks = dict.fromkeys(samples.labels), None
    number.update(zip(number, map(class_finder(names), list(number)), strict=True))
    if samples.several:
        limits.check_labels(samples.place, len(samples), len(names))
        number, marks = dict.fromkeys(number, 0), marks_of(samples.labels, names)
        if len(marks) > len(names) > 1 and (marks.sum(axis=1) == 1).all() and not several:
            notes.append(
                "Every row has exactly one label. If that always holds, --label-column gives a "
                "better model, of one class a row."
            )
    labels = np.array([number[name] for name in samples.labels], np.int64)
    is_test = np.zeros(len(samples), bool)
    is_test[[row for row, split in enumerate(samples.splits) if split == "test"]] = True
    shared = samples.kind == "features" and shares_columns(table, samples.columns)
    encoding = Encoding(
        features=samples.columns,
        columns=infer_columns(table.without(samples.columns) if shared else table),
        shared="columns" if shared else "none",
        several=samples.several,
    )
    if samples.several and encoding.columns:
        warn(f"{table.path}: with several labels a row, attributes are not used.")
        encoding = encoding.model_copy(update={"columns": []})
    if samples.kind == "features":
        trained = ~is_test if is_test.any() else slice(None)
        check_features(samples.place, samples.features[trained], labels[trained], samples.columns)
    return Survey(table, listed, samples, labels, is_test, encoding, notes, others, marks)


def _apart(
    samples: Samples, names: Sequence[str], listed: bool, notes: list[str]
) -> tuple[Samples, Samples]:
    """The rows that have a class, and the pile. "none" is a class where `names` has it."""
    find, labels = class_finder(names), set(samples.labels)
    outside = {name for name in labels if pile_label(name) and find(name) is None}
    if not listed and len({spelling(name) for name in (*names, *labels - outside)}) == 1:
        outside &= {""}  # One class against "none": that is two.
    if not outside:
        return samples, samples.take([])
    if not (listed or names or labels - outside):
        raise TggError(
            f"{samples.place}: no row has a class. Name the classes in a classes.csv, or label "
            "some rows, with tgg label for instance."
        )
    piled = np.array([name in outside for name in samples.labels])
    if count := sum(name in outside for name in samples.labels if name):
        notes.append(
            f'{count:,} rows are labelled "{NONE}", and so are of no class. To make a class of '
            "that name, list it in classes.csv."
        )
    return samples.take(np.flatnonzero(~piled)), samples.take(np.flatnonzero(piled))


def _named_by(samples: Samples, find: Finder) -> dict[str, list[str]]:
    """Each name among the labels, with the cell of every row that has it."""
    names = {
        c: names_in(c, find) if samples.several else [c] for c in dict.fromkeys(samples.labels)
    }
    found = defaultdict(list)
    for cell in samples.labels:
        for name in names[cell]:
            found[name].append(cell)
    return found


def names_table(place: str, names: Sequence[str]) -> Chunk:
    return frame_chunk(place, pa.table({"name": pa.array(map(str, names), pa.string())}))


def _assumed(table: Chunk, text: bool) -> tuple[list[Samples], list[str]]:
    columns = table.others(NOT_ATTRIBUTES)
    if text or not columns:
        kind: Kind = "texts" if text else "photos"
        return [Samples(table.path, kind, [])], [f"There are no samples. The model takes {kind}."]
    if not table.are_numbers(columns):
        raise TggError(
            f"{table.path}: there are no samples, and attributes mean nothing until some classes "
            "have rows. Add samples; or keep only the names, for photos or texts; or give each "
            "class a vector with a number in every column."
        )
    note = (
        f"There are no samples, so the {len(columns):,} columns of numbers ({some(columns, 3)}) "
        "are taken as each class's vector in the rows' own space. Rows to classify need the same "
        "columns."
    )
    nothing = np.empty((0, len(columns)), np.float32)
    return [Samples(table.path, "features", [], columns=columns, features=nothing)], [note]


def _gather(batches: Iterable[Samples], table: Chunk | None, pile: bool) -> Samples:
    """All the batches as one."""
    ids: list[str] = []
    items, labels, splits, features, groups = [], [], [], [], []
    sides: dict[str, str] = {}
    names = class_names(table) if table else []
    find = class_finder(names)
    read = 0
    for given in batches:
        batch, read = without_blanks(given), read + len(given)
        for name, cells in _named_by(batch, find).items() if table else ():
            if table and find(name) is None and not (pile and pile_label(name)):
                listing = table.path.replace("\\", "/").rpartition("/")[2]
                hint = did_you_mean(name, names) or " Use a name from there, or add it there."
                problem = f'class "{name}" is not in {listing}.{hint}'
                raise batch.error(batch.labels.index(cells[0]), problem)
        for row, (name, side) in enumerate(zip(batch.groups, batch.splits, strict=False)):
            if name and side != sides.setdefault(fold_name(name), side):
                raise batch.error(
                    row,
                    f'group "{name}" has both train and test rows. Keep each group on one side, '
                    "or remove the split column to have whole groups held out.",
                )
        groups += batch.groups or [""] * len(batch)
        check_values(batch.features, batch.columns, batch.where)
        ids += ("" if key is None else str(key) for key in batch.ids)
        items += batch.items if batch.kind != "features" else []
        labels += batch.labels
        splits += batch.splits
        features.append(np.ascontiguousarray(batch.features))
        limits.check_features(batch.place, len(ids), len(batch.columns))
    if read and not ids:
        raise TggError(f"{batch.place}: every {ITEM_COLUMN[batch.kind]} is blank. Fill them in.")
    whole = replace(batch, items=items, labels=labels, splits=splits, groups=groups)
    return replace(whole, ids=distinct_ids(ids), features=np.concatenate(features), places=[])


def _names_in(place: str, labels: Sequence[str]) -> list[str]:
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        # Single letters may differ by case alone, as in an alphabet.
        spellings[label if len(label) == 1 and label.isalpha() else spelling(label)].append(label)
    if merged := [some(group) for group in spellings.values() if len(group) > 1]:
        warn(f"{place}: these spellings are each taken as one class: {'; '.join(merged[:8])}.")
    return [group[0] for group in spellings.values()]


def _warn_of_slips(samples: Samples, names: Sequence[str]) -> None:
    """A label on one row alone, one slip from a commoner one, is most likely that one."""
    find, counts = class_finder(names), Counter[int | None]()
    for name, cells in _named_by(samples, find).items():
        counts[find(name)] += len(cells)
    once = [name for at, name in enumerate(names) if counts[at] == 1]
    often = [name for at, name in enumerate(names) if counts[at] > 1]
    for typed, known in list(slips(once, often).items())[:MOST_SLIPS]:
        warn(f'{samples.place}: one row makes a class "{typed}". Did you mean "{known}"?')
