"""Encoded rows with their labels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from tgg.core.base.digests import number_digests
from tgg.core.base.vectors import Array

# The labels of a pile's rows: not labelled yet, and found to be of no class.
UNLABELLED, NO_CLASS = -1, -2
UNASKED, JOINED_BY = -1, ";"
NONE = "none"
PILE_LABELS = {NONE: NO_CLASS, "": UNLABELLED}  # As they are written, from the lower number up.


class Origin(IntEnum):
    """How labelled rows were come by: gathered class by class, as in folders or a benchmark; drawn
    at random, as a whole table is taken to be; or picked as worth labelling.
    """

    BY_CLASS, RANDOM, PICKED = range(3)


@dataclass(frozen=True)
class Rows:
    """Labelled rows, each known by a digest of its content: its text, pixels or own numbers.

    Rows that share a group are never divided between folds. A row with none has its digest there.
    With several labels a row, `labels` is 0 and `marks` has a column a label: 1 where the row
    has it, 0 where it does not, and UNASKED where nobody has said.
    """

    ids: Array
    labels: Array
    features: Array
    groups: Array
    digests: Array
    marks: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Array | slice) -> "Rows":
        return Rows(*(part[index] for part in self._parts))

    def joined(self, *others: "Rows") -> "Rows":
        """These rows and then the others. If any have no marks, as in a pile, all lose theirs."""
        columns = zip(*(rows._parts for rows in (self, *others)), strict=False)
        return Rows(*map(np.concatenate, columns))

    def among(self, classes: Array) -> "Rows":
        """The rows of those classes, which are sorted, with labels that index them."""
        if self.marks is not None:
            return replace(self, marks=self.marks[:, classes])
        inside = np.isin(self.labels, classes)
        rows = self if inside.all() else self.take(inside)
        return replace(rows, labels=np.searchsorted(classes, rows.labels))

    def moved(self, old: int, new: int) -> "Rows":
        """With every row of class `old` given to class `new`."""
        if self.marks is None:
            return replace(self, labels=np.where(self.labels == old, new, self.labels))
        marks = self.marks.copy()
        marks[:, new], marks[:, old] = marks[:, [old, new]].max(axis=1), UNASKED
        return replace(self, marks=marks)

    def classes_of(self, row: int) -> list[int]:
        if self.marks is None:
            return [int(self.labels[row])]
        return np.flatnonzero(self.marks[row] > 0).tolist()

    def counts(self, classes: int) -> Array:
        """How many of the rows have each class."""
        if self.marks is not None:
            return np.count_nonzero(self.marks > 0, axis=0)
        return np.bincount(self.labels[self.labels >= 0], minlength=classes)

    @property
    def marked(self) -> Array:
        assert self.marks is not None
        return self.marks

    @property
    def _parts(self) -> list[Array]:
        return [part for part in vars(self).values() if part is not None]


def numbered_rows(labels: Array, features: Array) -> Rows:
    """Rows with ids from 1 and no groups."""
    digests = number_digests(features)
    return Rows(np.arange(len(labels)) + 1, labels, features, digests, digests)


def as_cell(names: Sequence[str]) -> str:
    """Several labels as one text. It is a JSON list where joining would be ambiguous."""
    is_plain = names and not any(JOINED_BY in name or name[0] in "[({" for name in names)
    return JOINED_BY.join(names) if is_plain else json.dumps(list(names), ensure_ascii=False)


def numbered_features(width: int) -> list[str]:
    return [f"f{number}" for number in range(width)]
