"""How answers are written in a table's cells: one label a row, or several."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import NONE, UNASKED, UNLABELLED, as_cell
from tgg.read.samples.labels import BLANK, UNANSWERED, Finder, as_cells, marks_of, names_in
from tgg.read.samples.memory import label_texts
from tgg.read.samples.samples import Samples, pile_label


class Targets(ABC):
    """The format of answers. `column` holds them, and has `unanswered` where there is none yet.

    `blank` is what a blank in a `labels` column is kept as, and `noun` what a class is called.
    Where classes are `exclusive`, having one rules out the others.
    """

    column: str
    unanswered: str
    blank: str
    noun: str
    exclusive: bool

    @abstractmethod
    def names(self, cell: str, find: Finder) -> list[str]:
        """The classes that an answer gives a row. `find` knows those that exist."""

    @abstractmethod
    def cell(self, names: Sequence[str]) -> str:
        """The answer that gives a row these classes."""

    @abstractmethod
    def clear_cell(self, names: Sequence[str], find: Finder) -> str:
        """The form in which `Samples` keeps an answer that was read as these names."""

    @abstractmethod
    def cells_from(self, labels: Any, known: Sequence[str]) -> list[str]:
        """An answer for each row, from the labels that a Python user gives."""

    @abstractmethod
    def label(self, cell: str, classes: Sequence[int]) -> int:
        """The entry in `Rows.labels` for an answer that gives these classes."""

    @abstractmethod
    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> Array | None:
        """`Rows.marks` for all the batches."""


class OneTarget(Targets):
    column, unanswered, blank, noun, exclusive = "label", "", "", "class", True

    def names(self, cell: str, find: Finder) -> list[str]:
        return [cell] if find(cell) is not None or not pile_label(cell) else []

    def cell(self, names: Sequence[str]) -> str:
        return names[0] if names else NONE

    def clear_cell(self, names: Sequence[str], find: Finder) -> str:
        return self.cell(names)

    def cells_from(self, labels: Any, known: Sequence[str]) -> list[str]:
        return label_texts(labels)

    def label(self, cell: str, classes: Sequence[int]) -> int:
        return classes[0] if classes else pile_label(cell) or UNLABELLED

    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> None:
        return None


class SeveralTargets(Targets):
    column, unanswered, blank, noun, exclusive = "labels", UNANSWERED, BLANK, "label", False

    def names(self, cell: str, find: Finder) -> list[str]:
        return names_in(cell, find)

    def cell(self, names: Sequence[str]) -> str:
        return as_cell(names) if names else NONE

    def clear_cell(self, names: Sequence[str], find: Finder) -> str:
        return as_cell([name for name in names if find(name) is not None or not pile_label(name)])

    def cells_from(self, labels: Any, known: Sequence[str]) -> list[str]:
        return as_cells(labels, known)

    def label(self, cell: str, classes: Sequence[int]) -> int:
        return 0 if cell else UNLABELLED

    def marks(self, batches: Sequence[Samples], names: Sequence[str]) -> Array:
        # Only a `labels` column says which labels a row does not have.
        said = [(batch.labels, names, 0 if batch.several else UNASKED) for batch in batches]
        return np.concatenate([marks_of([], names), *starmap(marks_of, said)])


def targets_for(rows: Encoding | Samples) -> Targets:
    """The format of a model's answers, or of those that a source has."""
    return SeveralTargets() if rows.several else OneTarget()
