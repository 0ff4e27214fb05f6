"""Sums of a model's answers over a stream of rows, for each value of a column."""

from dataclasses import dataclass, fields

import numpy as np

from tgg.core.base import limits
from tgg.core.base.vectors import Array, class_sums
from tgg.model.counting.parts import without_time


@dataclass(frozen=True)
class Sums:
    """Each has a row for each value or part. `rows` counts all, and `learned` those whose labels
    the model was taught. `known` has those labels. `answered` and `said` have the model's answers
    and its probabilities for the others. The last column is for no class.
    """

    rows: Array
    learned: Array
    known: Array
    answered: Array
    said: Array

    @property
    def arrays(self) -> list[Array]:
        return [getattr(self, part.name) for part in fields(self)]

    def gathered(self, into: Array, parts: int) -> "Sums":
        return Sums(*(class_sums(array, into, parts) for array in self.arrays))


class Tally:
    """`place` names the column in messages."""

    def __init__(self, columns: int, place: str) -> None:
        self.values: dict[str, int] = {}
        self._place = place
        self.sums = Sums(*(np.zeros((0, width)) for width in (1, 1, columns, columns, columns)))

    def numbers(self, cells: list[str]) -> Array:
        """The number of each cell's value."""
        values = self.values
        numbers = [values.setdefault(without_time(cell), len(values)) for cell in cells]
        most = min(limits.DAYS, limits.COUNTED_CELLS // self.sums.said.shape[1])
        limits.check(self._place, "different values or more", len(values), most)
        if more := len(values) - len(self.sums.rows):
            self.sums = Sums(*(np.pad(array, [(0, more), (0, 0)]) for array in self.sums.arrays))
        return np.array(numbers, np.int64)

    def add(self, values: Array, learned: Array, given: Array, said: Array) -> None:
        """`given` has each row's labels where it was `learned`, and else the model's answer."""
        learned = learned[:, None]
        parts = (np.ones_like(learned), learned, given & learned, given & ~learned, said * ~learned)
        present, inverse = np.unique(values, return_inverse=True)
        for total, part in zip(self.sums.arrays, parts, strict=True):
            total[present] += class_sums(part.astype(float), inverse, len(present))
