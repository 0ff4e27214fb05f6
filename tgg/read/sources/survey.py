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
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import NONE
from tgg.read.classes.attributes import NOT_ATTRIBUTES, class_names, infer_columns
from tgg.read.classes.descriptions import shares_columns
from tgg.read.samples.clear_labels import without_minus_one
from tgg.read.samples.ids import distinct_ids
from tgg.read.samples.labels import Finder, names_in
from tgg.read.samples.samples import (
    ITEM_COLUMN,
    Kind,
    Samples,
    class_finder,
    pile_label,
    spelling,
    without_blanks,
)
from tgg.read.samples.targets import targets_for
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.typed import frame_chunk
from tgg.read.tables.usable import check_features, check_values


@dataclass(frozen=True)
class Survey:
    """A source's classes and rows, with an `encoding` that has no encoders yet.

    `listed` is false where the labels name the classes. `samples` are the rows that have a class,
    and `pile` the others. `labels` and `marks` are as in `Rows`.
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
    """Join the batches, number their labels by the `table` of classes, and check both.

    With no `batches`, the classes say what the rows will be, or `text` asks for texts. With no
    `table`, the labels and `more_names` name the classes. Without `pile`, every label is a class's
    name. `several` asks for several labels a row, as a `labels` column does.
    """
    notes: list[str] = []
    if batches is None:
        if table is None:
            raise TggError("there are no classes and no rows. Give either, or both.")
        batches, notes = _assumed_samples(table, text)
    batches = (replace(batch, several=several or batch.several) for batch in batches)
    samples, listed = _joined(batches, table, pile), table is not None
    samples = without_minus_one(samples) if pile and not listed else samples
    if text and samples.kind != "texts":
        raise TggError(
            f"{samples.place}: texts were asked for, but the samples are {samples.kind}. "
            'Leave that option off, or give a table with a "text" column.'
        )
    known = class_names(table) if table else more_names if pile else samples.labels
    samples, unlabelled = _pile_apart(samples, known, listed, notes)
    if table is None:
        given = [*_cells_by_name(samples, class_finder([])), *more_names]
        table = names_table(samples.place, _distinct_names(samples.place, given))
        _warn_of_slips(samples, class_names(table))
        notes.append("There is no table of classes, so the labels name them.")
    labels, marks = _numbered(samples, names := class_names(table))
    has_one_each = marks is not None and (marks.sum(axis=1) == 1).all()
    if has_one_each and len(labels) > len(names) > 1 and not several:
        notes.append(
            "Every row has exactly one label. If that always holds, --label-column gives a "
            "better model, of one class a row."
        )
    is_test = np.zeros(len(samples), bool)
    is_test[[row for row, split in enumerate(samples.splits) if split == "test"]] = True
    encoding = _encoding_of(samples, table)
    if samples.kind == "features":
        trained = ~is_test if is_test.any() else slice(None)
        check_features(samples.place, samples.features[trained], labels[trained], samples.columns)
    return Survey(table, listed, samples, labels, is_test, encoding, notes, unlabelled, marks)


def _numbered(samples: Samples, names: list[str]) -> tuple[Array, Array | None]:
    """`Rows.labels` and `Rows.marks`, for rows whose labels are all among `names`."""
    targets, find = targets_for(samples), class_finder(names)
    if not targets.exclusive:
        limits.check_labels(samples.place, len(samples), len(names))
    number = {}
    for cell in set(samples.labels):
        classes = map(find, targets.names(cell, find))
        number[cell] = targets.label(cell, [label for label in classes if label is not None])
    labels = np.array([number[cell] for cell in samples.labels], np.int64)
    return labels, targets.marks([samples], names)


def _encoding_of(samples: Samples, table: Chunk) -> Encoding:
    shared = samples.kind == "features" and shares_columns(table, samples.columns)
    attributes = infer_columns(table.without(samples.columns) if shared else table)
    if samples.several and attributes:
        warn(f"{table.path}: with several labels a row, attributes are not used.")
        attributes = []
    return Encoding(
        features=samples.columns,
        columns=attributes,
        shared="columns" if shared else "none",
        several=samples.several,
    )


def _pile_apart(
    samples: Samples, names: Sequence[str], listed: bool, notes: list[str]
) -> tuple[Samples, Samples]:
    """Divide the rows that have a class from the pile. "none" is a class where `names` has it."""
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


def _cells_by_name(samples: Samples, find: Finder) -> dict[str, list[str]]:
    """Map each name among the labels to the cell of every row that has it."""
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


def _assumed_samples(table: Chunk, text: bool) -> tuple[list[Samples], list[str]]:
    """For classes with no samples: an empty batch of the kind that they imply, and a note."""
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


def _joined(batches: Iterable[Samples], table: Chunk | None, pile: bool) -> Samples:
    """Check each batch while it still knows its rows' places, and join them all."""
    names = class_names(table) if table else []
    find, side_of_group = class_finder(names), dict[str, str]()
    parts, rows_read, rows = [], 0, 0
    for batch in batches:
        rows_read += len(batch)
        batch = without_blanks(batch)
        for name, cells in _cells_by_name(batch, find).items() if table else ():
            if table and find(name) is None and not (pile and pile_label(name)):
                listing = table.path.replace("\\", "/").rpartition("/")[2]
                hint = did_you_mean(name, names) or " Use a name from there, or add it there."
                problem = f'class "{name}" is not in {listing}.{hint}'
                raise batch.error(batch.labels.index(cells[0]), problem)
        for row, (group, side) in enumerate(zip(batch.groups, batch.splits, strict=False)):
            if group and side != side_of_group.setdefault(fold_name(group), side):
                raise batch.error(
                    row,
                    f'group "{group}" has both train and test rows. Keep each group on one side, '
                    "or remove the split column to have whole groups held out.",
                )
        check_values(batch.features, batch.columns, batch.where)
        limits.check_features(batch.place, rows := rows + len(batch), len(batch.columns))
        items = [] if batch.kind == "features" else batch.items
        parts.append(
            replace(batch, items=items, places=[], features=np.ascontiguousarray(batch.features))
        )
    if rows_read and not rows:
        raise TggError(f"{batch.place}: every {ITEM_COLUMN[batch.kind]} is blank. Fill them in.")
    whole = Samples.joined(*parts)
    ids = distinct_ids(["" if key is None else str(key) for key in whole.ids])
    return replace(whole, ids=ids, groups=whole.groups or [""] * rows)


def _distinct_names(place: str, labels: Sequence[str]) -> list[str]:
    """Keep one spelling of each name, and warn of those that are merged."""
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        # Single letters may differ by case alone, as in an alphabet.
        spellings[label if len(label) == 1 and label.isalpha() else spelling(label)].append(label)
    if merged := [some(group) for group in spellings.values() if len(group) > 1]:
        warn(f"{place}: these spellings are each taken as one class: {'; '.join(merged[:8])}.")
    return [group[0] for group in spellings.values()]


def _warn_of_slips(samples: Samples, names: Sequence[str]) -> None:
    """Warn of a label that is on one row alone, and one slip from a commoner one."""
    find, counts = class_finder(names), Counter[int | None]()
    for name, cells in _cells_by_name(samples, find).items():
        counts[find(name)] += len(cells)
    once = [name for at, name in enumerate(names) if counts[at] == 1]
    often = [name for at, name in enumerate(names) if counts[at] > 1]
    for typed, known in list(slips(once, often).items())[:MOST_SLIPS]:
        warn(f'{samples.place}: one row makes a class "{typed}". Did you mean "{known}"?')
