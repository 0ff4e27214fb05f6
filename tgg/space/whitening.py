"""The projection from raw features to the space in which rows are compared by cosine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from tgg.base.vectors import Array, blocks, class_means, unit
from tgg.protocol.dataset import Rows

# Of the components kept, at most this share go to the class means.
MEANS_SHARE = 0.75


@dataclass(frozen=True)
class Projection:
    """`matrix` is (features, components), or empty to leave the axes as they are.

    `by_direction` first gives each row unit length, as an encoder's own cosine does.
    """

    centre: Array
    matrix: Array
    by_direction: bool = False

    def centred(self, features: Array) -> Array:
        return (unit(features) if self.by_direction else features) - self.centre

    def __call__(self, features: Array) -> Array:
        width = self.matrix.shape[1] or len(self.centre)
        embedded = np.empty((len(features), width), np.float32)
        for block in blocks(len(features), len(self.centre)):
            centred = self.centred(features[block])
            embedded[block] = unit(centred @ self.matrix if self.matrix.size else centred)
        return embedded


@dataclass(frozen=True)
class Scatter:
    """The pooled within-class covariance by its axes, weakest first, and the class means."""

    axes: Array
    variances: Array
    weighted_means: Array

    def whitener(self, shrinkage: float, components: int) -> Callable[[Array], Array]:
        """From coordinates on the axes to whitened components.

        `shrinkage` mean variances are added first. The strongest axes are kept as they are, and
        of the others only the directions in which class means differ.
        """
        gains = (self.variances + shrinkage * (float(self.variances.mean()) or 1.0)) ** -0.5
        if components >= len(gains):
            return lambda coordinates: coordinates * gains
        spanned = min(len(self.weighted_means), int(MEANS_SHARE * components))
        weak = len(gains) - components + spanned
        means = (self.weighted_means[:, :weak] * gains[:weak]).astype(np.float64)
        if len(means) > spanned:
            means = eigh(means @ means.T, driver="evd")[1][:, len(means) - spanned :].T @ means
        span = (np.linalg.qr(means.T)[0] * gains[:weak, None]).astype(np.float32)
        return lambda on: np.hstack([on[:, :weak] @ span, on[:, weak:] * gains[weak:]])


@dataclass(frozen=True)
class Whitening:
    """How a projection is fitted."""

    whiten: bool
    standardise: bool
    shrinkage: float
    components: int


def fit_projection(rows: Rows, how: Whitening, plain: Projection | None = None) -> Projection:
    """`plain` says where the centre lies; by default it is the mean row."""
    plain = plain or no_whitening(rows)
    if not how.whiten or not len(rows):
        return plain
    scatter = measure_scatter(rows, how.standardise, plain)
    matrix = scatter.whitener(how.shrinkage, how.components)(scatter.axes)
    return replace(plain, matrix=np.ascontiguousarray(matrix))


def no_whitening(rows: Rows) -> Projection:
    centre = rows.features.mean(axis=0, dtype=np.float64).astype(np.float32)
    return Projection(centre, np.empty((0, 0), np.float32))


def measure_scatter(rows: Rows, standardise: bool, plain: Projection) -> Scatter:
    """With `standardise`, every column first gets the same spread."""
    features = unit(rows.features) if plain.by_direction else rows.features
    counts, width = np.bincount(rows.labels), features.shape[1]
    means = class_means(features, rows.labels, len(counts))
    spreads = column_spreads(features)
    # Dividing by the largest spread keeps squares within float32 whatever the units.
    scale = np.where(standardise & (spreads > 0), spreads, spreads.max() or 1).astype(np.float32)
    within = np.zeros((width, width), np.float32)
    for block in blocks(len(rows), width):
        residuals = (features[block] - means[rows.labels[block]]) / scale
        within += residuals.T @ residuals
    variances, axes = eigh(within / len(rows), driver="evd")
    axes = axes / scale[:, None]
    weights = np.sqrt(counts / len(rows), dtype=np.float32)[:, None]
    return Scatter(
        axes, variances.clip(min=0), ((means - plain.centre) * weights)[counts > 0] @ axes
    )


def column_spreads(features: Array) -> Array:
    return features[:: 1 + len(features) // 4_096].std(axis=0, dtype=np.float64)
