"""A second opinion: a classifier of the rows alone, which reorders the classes that it knows.

It leaves the best score among them as it was, and so takes nothing from the other classes.
"""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from tgg.core.base.vectors import Array
from tgg.heads.classifier.terms.basis import Queries


class Opinion:
    """Among its `classes`, the other terms' scores count `kept` times, and its own `gain` times."""

    # What a unit of its share must gain on held-out rows.
    cost_nats: ClassVar[float]
    classes: Array
    kept: float
    gain: float

    def alone(self, features: Array) -> Array:
        raise NotImplementedError

    def can_read(self, features: Array) -> Array:
        """Whether each row has the columns that it needs."""
        raise NotImplementedError

    def scaled(self, factors: tuple[float, float]) -> Self:
        return replace(self, kept=factors[0], gain=factors[1])  # type: ignore[type-var]

    def judges(self, features: Array) -> Array:
        """Mark the cells of (rows, classes) that it has an opinion on."""
        return self.can_read(features)[:, None] & self.classes

    def __call__(self, queries: Queries) -> Array:
        before, bars = queries.total, np.where(self.classes, 0, -1e9).astype(np.float32)
        after = self.kept * before + self.gain * self.alone(queries.features)
        level = (before + bars).max(axis=1) - (after + bars).max(axis=1)
        return (after + level[:, None] - before) * self.judges(queries.features)
