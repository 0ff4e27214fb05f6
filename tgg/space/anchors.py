"""Anchors: class means predicted from descriptions, by a Gaussian process (kernel ridge)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tgg.base.settings import Scaling
from tgg.base.vectors import Array, blocks, unit


@dataclass(frozen=True)
class DescriptionScale:
    """Brings descriptions to a length of about one, around zero."""

    root: bool
    by_direction: bool
    centre: Array
    spread: Array

    def __call__(self, descriptions: Array) -> Array:
        values = np.sqrt(descriptions.clip(min=0)) if self.root else descriptions
        values = unit(unit(values) - self.centre) if self.by_direction else values - self.centre
        return (values / self.spread).astype(np.float32)


def fit_scale(descriptions: Array, scaling: Scaling) -> DescriptionScale:
    """`root` falls back to `unit` where a value is negative."""
    values = descriptions.astype(np.float64)
    if scaling == "standard":
        varies = np.ptp(values, axis=0) > 0
        spread = np.where(varies, values.std(axis=0) * np.sqrt(varies.sum()), np.inf)
        return DescriptionScale(False, False, values.mean(axis=0), spread)
    root = scaling == "root" and bool(values.min() >= 0)
    centre = unit(np.sqrt(values) if root else values).mean(axis=0)
    return DescriptionScale(root, True, centre, np.ones(len(centre)))


def kernel(left: Array, right: Array, gamma: float) -> Array:
    squared = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.exp(-0.5 * gamma * squared.clip(min=0), dtype=np.float64)


@dataclass(frozen=True)
class Anchors:
    """`points` are the seen classes' scaled descriptions, and `means` their unit-length means."""

    scale: DescriptionScale
    gamma: float
    ridge: float
    points: Array
    means: Array

    @cached_property
    def precision(self) -> Array:
        covariance = kernel(self.points, self.points, self.gamma)
        return np.linalg.inv(covariance + self.ridge * np.eye(len(covariance)))

    @cached_property
    def weights(self) -> Array:
        return self.precision @ self.means

    def predict(self, descriptions: Array) -> tuple[Array, Array]:
        """Each description's anchor, and the variance of its error."""
        anchors = np.empty((len(descriptions), self.means.shape[1]), np.float32)
        variances = np.empty(len(descriptions))
        for block in blocks(len(descriptions), len(self.points)):
            similarity = kernel(self.scale(descriptions[block]), self.points, self.gamma)
            anchors[block] = similarity @ self.weights
            explained = (similarity @ self.precision * similarity).sum(axis=1)
            variances[block] = np.maximum(1 - explained, 0) + self.ridge
        return anchors, variances

    def leave_out(self, together: Array, others: Array) -> tuple[Array, Array]:
        """What `predict` would give had the seen classes `together` never been seen.

        The results are for those classes, and then for the scaled descriptions `others`.
        """
        covariance = np.linalg.inv(self.precision[np.ix_(together, together)])
        errors = covariance @ self.weights[together]
        similarity = kernel(others, self.points, self.gamma)
        mix = similarity @ self.precision
        lost = mix[:, together]
        anchors = [self.means[together] - errors, similarity @ self.weights - lost @ errors]
        explained = (mix * similarity).sum(axis=1) - (lost @ covariance * lost).sum(axis=1)
        variances = [np.diag(covariance), np.maximum(1 - explained, 0) + self.ridge]
        return np.concatenate(anchors, dtype=np.float32), np.concatenate(variances)

    @cached_property
    def leave_one_out(self) -> tuple[Array, Array]:
        """The same for every seen class, each left out alone."""
        variances = 1 / np.diag(self.precision)
        return (self.means - variances[:, None] * self.weights).astype(np.float32), variances
