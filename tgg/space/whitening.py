"""The projection from raw features to the space in which rows are compared by cosine."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from tgg.base.vectors import Array, blocks, class_means, unit
from tgg.protocol.dataset import Rows


@dataclass(frozen=True)
class Projection:
    """`matrix` is (features, components), or empty to leave the axes as they are."""

    centre: Array
    matrix: Array

    def __call__(self, features: Array) -> Array:
        width = self.matrix.shape[1] or len(self.centre)
        embedded = np.empty((len(features), width), np.float32)
        for block in blocks(len(features), len(self.centre)):
            centred = features[block] - self.centre
            embedded[block] = unit(centred @ self.matrix if self.matrix.size else centred)
        return embedded


@dataclass(frozen=True)
class Scatter:
    """The pooled within-class covariance by its axes, and the class means along those axes."""

    centre: Array
    axes: Array
    variances: Array
    weighted_means: Array

    def gains(self, shrinkage: float) -> Array:
        """The whitening factor for each axis, after adding `shrinkage` mean variances."""
        floor = shrinkage * (float(self.variances.mean()) or 1.0)
        return (self.variances + floor) ** -0.5

    def projection(self, shrinkage: float, components: int) -> Projection:
        """Whiten, then keep the leading principal components of the whitened rows."""
        gains = self.gains(shrinkage)
        matrix = self.axes * gains
        if components < len(gains):
            means = self.weighted_means * gains
            total = means.T @ means + np.diag(self.variances * gains**2)
            matrix = matrix @ eigh(total, driver="evd")[1][:, : -components - 1 : -1]
        return Projection(self.centre, np.ascontiguousarray(matrix))


@dataclass(frozen=True)
class Whitening:
    """How a projection is fitted."""

    whiten: bool
    standardise: bool
    shrinkage: float
    components: int


def fit_projection(rows: Rows, how: Whitening) -> Projection:
    if not how.whiten:
        return no_whitening(rows)
    return measure_scatter(rows, how.standardise).projection(how.shrinkage, how.components)


def no_whitening(rows: Rows) -> Projection:
    return Projection(_centre(rows), np.empty((0, 0), np.float32))


def measure_scatter(rows: Rows, standardise: bool) -> Scatter:
    """With `standardise`, every column first gets the same spread."""
    centre = _centre(rows)
    counts = np.bincount(rows.labels)
    means = class_means(rows.features, rows.labels, len(counts))
    spreads = column_spreads(rows.features)
    # Dividing by the largest spread keeps squares within float32 whatever the units.
    scale = np.where(standardise & (spreads > 0), spreads, spreads.max() or 1).astype(np.float32)
    within = np.zeros((len(centre), len(centre)), np.float32)
    for block in blocks(len(rows), len(centre)):
        residuals = (rows.features[block] - means[rows.labels[block]]) / scale
        within += residuals.T @ residuals
    variances, axes = eigh(within / len(rows), driver="evd")
    axes = axes / scale[:, None]
    weights = np.sqrt(counts / len(rows), dtype=np.float32)[:, None]
    return Scatter(centre, axes, variances.clip(min=0), (means - centre) * weights @ axes)


def column_spreads(features: Array) -> Array:
    return features[:: 1 + len(features) // 4_096].std(axis=0, dtype=np.float64)


def _centre(rows: Rows) -> Array:
    return rows.features.mean(axis=0, dtype=np.float64).astype(np.float32)
