"""How answers are written in a table's cells: one label a row, or several."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import starmap

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import NONE, UNASKED, UNLABELLED, Encoding, as_cell
from tgg.read.samples.labels import UNANSWERED, Finder, marks_of, names_in
from tgg.read.samples.samples import Samples, pile_label


class Targets(ABC):
    """`column` holds the answers, and has `unanswered` where there is none yet.

    `noun` is what a class is called. Where they are `exclusive`, having one rules out the others.
    """

    column: str
    unanswered: str
    noun: str
    exclusive: bool

    @abstractmethod
    def names(self, cell: str, find: Finder) -> list[str]:
        """The classes that an answer gives a row. `find` knows those that exist."""

    @abstractmethod
    def cell(self, names: Sequence[str]) -> str:
        """The answer that gives a row these classes."""

    @abstractmethod
    def label(self, cell: str, classes: Sequence[int]) -> int:
        """The entry in `Rows.labels` for an answer that gives these classes."""

    @abstractmethod
    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> Array | None:
        """`Rows.marks` for all the batches."""


class OneTarget(Targets):
    column, unanswered, noun, exclusive = "label", "", "class", True

    def names(self, cell: str, find: Finder) -> list[str]:
        return [cell] if find(cell) is not None or not pile_label(cell) else []

    def cell(self, names: Sequence[str]) -> str:
        return names[0] if names else NONE

    def label(self, cell: str, classes: Sequence[int]) -> int:
        return classes[0] if classes else pile_label(cell) or UNLABELLED

    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> None:
        return None


class SeveralTargets(Targets):
    column, unanswered, noun, exclusive = "labels", UNANSWERED, "label", False

    def names(self, cell: str, find: Finder) -> list[str]:
        return names_in(cell, find)

    def cell(self, names: Sequence[str]) -> str:
        return as_cell(names) if names else NONE

    def label(self, cell: str, classes: Sequence[int]) -> int:
        return 0 if cell else UNLABELLED

    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> Array:
        # Only a `labels` column says which labels a row does not have.
        said = [(batch.labels, names, 0 if batch.several else UNASKED) for batch in batches]
        return np.concatenate([marks_of([], names), *starmap(marks_of, said)])


def targets_for(encoding: Encoding) -> Targets:
    return SeveralTargets() if encoding.several else OneTarget()
