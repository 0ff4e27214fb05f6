"""The two parts of a label's log odds: what its name says, and what the rows add."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import Array, by_blocks, column_scales, sigmoid, unit
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms.basis import Queries
from tgg.heads.classifier.terms.discriminant import balancing, directions


@dataclass(frozen=True)
class Naming:
    """A label with no rows has its name's log odds `alone`. Others `start` from its probability."""

    names: Array  # (labels, features), centred and scaled to log odds
    bias: float
    alone: Array
    start: Array

    def logits(self, rows: Array) -> Array:
        return rows @ self.names.T + self.bias

    def __call__(self, queries: Queries) -> Array:
        logits = self.logits(queries.rows)
        return logits * self.alone + sigmoid(logits) * self.start


@dataclass(frozen=True)
class GaussianKernel:
    """A Gaussian kernel between centred rows, in which the inner layers have a `share`."""

    centre: Array
    scales: Array
    by_direction: bool
    inner: int
    share: float = 0.0
    sharpness: float = 1.0

    @classmethod
    def fit(cls, features: Array, inner: int, by_direction: bool) -> "GaussianKernel":
        if not by_direction:
            return cls(features.mean(axis=0), 1 / column_scales(features), False, inner)
        rows = directions(features, inner)
        return cls(rows.mean(axis=0), balancing(rows, inner), True, inner)

    def points(self, features: Array) -> Array:
        rows = directions(features, self.inner) if self.by_direction else features
        rows, width = (rows - self.centre) * self.scales, len(self.centre) - self.inner
        if not self.share:
            return unit(rows[:, :width])
        last, layers = unit(rows[:, :width]), unit(rows[:, width:])
        return np.concatenate([last * (1 - self.share) ** 0.5, layers * self.share**0.5], axis=1)

    def of(self, cosines: Array) -> Array:
        """In place. Its slope at a cosine of 1 is 1, however sharp it is."""
        cosines -= 1
        cosines *= self.sharpness
        cosines -= float(np.log(self.sharpness))
        return np.exp(cosines, out=cosines)


@dataclass(frozen=True)
class Regression:
    """Kernel ridge regression of what the names leave, over the kept rows and a few of the pile."""

    likeness: GaussianKernel
    coefficients: Array  # (rows, labels)
    biases: Array
    evidence: Evidence

    @cached_property
    def points(self) -> Array:
        return self.likeness.points(basis_rows(self.evidence, len(self.coefficients)))

    def edges(self, features: Array) -> Array:
        return self.likeness.of(self.likeness.points(features) @ self.points.T)

    def __call__(self, queries: Queries) -> Array:
        def regressed(features: Array) -> Array:
            return self.edges(features) @ self.coefficients + self.biases

        return by_blocks(regressed, queries.features, len(self.coefficients))


def basis_rows(evidence: Evidence, count: int) -> Array:
    """The kept rows, made up to that many from the pile, whose order is as good as random."""
    kept = evidence.kept.features
    more = evidence.pile.features[: max(0, count - len(kept))]
    return np.concatenate([kept, more]) if len(more) else kept
