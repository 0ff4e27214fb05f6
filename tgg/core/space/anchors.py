"""Anchors: class means predicted from descriptions, by a Gaussian process (kernel ridge)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tgg.core.base.records import nothing
from tgg.core.base.settings import Scaling
from tgg.core.base.vectors import Array, blocks, unit
from tgg.core.space.names import Names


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
    """Fit a scaling of the descriptions. `root` falls back to `unit` where a value is negative."""
    width = descriptions.shape[1]
    values = descriptions.astype(np.float64) if len(descriptions) else np.ones((1, width))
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
    """A Gaussian process from the seen classes' `points`, which come from their descriptions, to
    their `means` at unit length.

    In a shared space `priors` is what their names say, and the process learns only the rest.
    `noises` add to the ridge, for means of fewer rows than most.
    """

    scale: DescriptionScale
    gamma: float
    ridge: float
    points: Array
    means: Array
    names: Names = field(default_factory=Names)
    priors: Array = nothing()
    noises: Array = nothing()

    def cues(self, descriptions: Array, named: Array) -> tuple[Array, Array]:
        """Classes' points for the kernel, and their priors."""
        if not self.names.centre.size:
            return self.scale(descriptions), np.zeros((len(named), self.means.shape[1]), np.float32)
        centred, share = self.names.centred(descriptions, named), self.names.share
        points = np.where(np.isnan(descriptions[:, :1]), np.nan, unit(centred))
        if not self.names.blended:
            points = np.hstack([(1 - share) ** 0.5 * self.scale(descriptions), share**0.5 * points])
        return points, self.names.priors(centred)

    @cached_property
    def precision(self) -> Array:
        covariance = kernel(self.points, self.points, self.gamma)
        ridges = self.ridge + (self.noises if self.noises.size else np.zeros(len(covariance)))
        return np.linalg.inv(covariance + np.diag(ridges))

    @cached_property
    def weights(self) -> Array:
        return self.precision @ (self.means - self.priors if self.priors.size else self.means)

    def predict(self, points: Array, priors: Array) -> tuple[Array, Array]:
        """The anchors of classes with those cues, and the variances of their errors."""
        anchors, variances = priors.copy(), np.empty(len(points))
        for block in blocks(len(points), len(self.points)):
            similarity = kernel(points[block], self.points, self.gamma)
            anchors[block] += similarity @ self.weights
            explained = (similarity @ self.precision * similarity).sum(axis=1)
            variances[block] = np.maximum(1 - explained, 0) + self.ridge
        return anchors, variances

    def leave_out(self, together: Array, others: Array, priors: Array) -> tuple[Array, Array]:
        """What `predict` would give had the seen classes `together` never been seen.

        The results are for those classes, and then for others with the given cues.
        """
        covariance = np.linalg.inv(self.precision[np.ix_(together, together)])
        errors = covariance @ self.weights[together]
        similarity = kernel(others, self.points, self.gamma)
        mix = similarity @ self.precision
        lost = mix[:, together]
        anchors = [
            self.means[together] - errors,
            priors + similarity @ self.weights - lost @ errors,
        ]
        explained = (mix * similarity).sum(axis=1) - (lost @ covariance * lost).sum(axis=1)
        variances = [np.diag(covariance), np.maximum(1 - explained, 0) + self.ridge]
        return np.concatenate(anchors, dtype=np.float32), np.concatenate(variances)

    @cached_property
    def leave_one_out(self) -> tuple[Array, Array]:
        """Each seen class's anchor and variance, as predicted from the other classes."""
        variances = 1 / np.diag(self.precision)
        return (self.means - variances[:, None] * self.weights).astype(np.float32), variances
