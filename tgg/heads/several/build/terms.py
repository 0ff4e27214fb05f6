"""The two parts of a label's log odds: what its name says, and what the rows add."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import Array, by_blocks, column_scales, sigmoid, unit
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms.basis import Queries
from tgg.heads.classifier.terms.discriminant import balancing, directions


@dataclass(frozen=True)
class NameOdds:
    """The log odds that each label's name gives a row.

    A label with no rows has them in full, marked by `alone`. A label with rows gets the name's
    probability times `start`, and the regression adds the rest.
    """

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
        """Centre and scale rows to unit vectors, whose products are the cosines of the kernel."""
        rows = directions(features, self.inner) if self.by_direction else features
        rows, width = (rows - self.centre) * self.scales, len(self.centre) - self.inner
        if not self.share:
            return unit(rows[:, :width])
        last, layers = unit(rows[:, :width]), unit(rows[:, width:])
        return np.concatenate([last * (1 - self.share) ** 0.5, layers * self.share**0.5], axis=1)

    def from_cosines(self, cosines: Array) -> Array:
        """Turn cosines into kernel values, in place. The slope at 1 is 1 at any sharpness."""
        cosines -= 1
        cosines *= self.sharpness
        cosines -= float(np.log(self.sharpness))
        return np.exp(cosines, out=cosines)


@dataclass(frozen=True)
class Regression:
    """Kernel ridge regression of what the names leave, over the kept rows and a few of the pile.

    `targets` is (2, labels): the log odds that it aims at for a row without each label, and with
    it. Those and the `ridge` serve only to update it, and earlier releases' models lack them.
    """

    kernel: GaussianKernel
    coefficients: Array  # (rows, labels)
    biases: Array
    evidence: Evidence
    ridge: float
    targets: Array | None

    @cached_property
    def points(self) -> Array:
        return self.kernel.points(basis_rows(self.evidence, len(self.coefficients)))

    def __call__(self, queries: Queries) -> Array:
        def regressed(features: Array) -> Array:
            cosines = self.kernel.points(features) @ self.points.T
            return self.kernel.from_cosines(cosines) @ self.coefficients + self.biases

        return by_blocks(regressed, queries.features, len(self.coefficients))


def basis_rows(evidence: Evidence, count: int) -> Array:
    """The kept rows' features, topped up to `count` from the pile, whose order is random."""
    kept = evidence.kept.features
    more = evidence.pile.features[: max(0, count - len(kept))]
    return np.concatenate([kept, more]) if len(more) else kept
