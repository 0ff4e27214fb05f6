"""The projection from raw features to the space in which rows are compared by cosine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, by_blocks, unit
from tgg.core.evidence.moments import Moments

# Of the components kept, at most this share go to the class means.
MEANS_SHARE = 0.75


@dataclass(frozen=True)
class Projection:
    """Centres rows, multiplies them by `matrix`, and gives them unit length.

    `matrix` is (features, components), or empty to leave the axes as they are. `by_direction` gives
    each row unit length first too, as an encoder's own cosine does.
    """

    centre: Array
    matrix: Array
    by_direction: bool = False

    def centred(self, features: Array) -> Array:
        features = features[..., : len(self.centre)]  # Inner layers are no part of the space.
        return (unit(features) if self.by_direction else features) - self.centre

    def __call__(self, features: Array) -> Array:
        def project(rows: Array) -> Array:
            return unit(
                self.centred(rows) @ self.matrix if self.matrix.size else self.centred(rows)
            )

        return by_blocks(project, features, len(self.centre))

    def sums(self, moments: Moments, spread: Moments) -> Array:
        """What each class's rows would sum to once projected, if they scatter as `spread` does."""
        matrix = self.matrix if self.matrix.size else np.eye(len(self.centre))
        means, counts = (moments.means - self.centre) @ matrix, moments.counts
        within = (np.dot(spread.scatter, matrix) * matrix).sum() / max(1, spread.freedom)
        squares = (means**2).sum(axis=1) + within * (1 - 1 / counts.clip(min=1))
        return (means * (counts / np.sqrt(squares).clip(min=1e-12))[:, None]).astype(np.float32)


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
            means = (
                scipy.linalg.eigh(means @ means.T, driver="evd")[1][:, len(means) - spanned :].T
                @ means
            )
        span = (np.linalg.qr(means.T)[0] * gains[:weak, None]).astype(np.float32)
        return lambda on: np.hstack([on[:, :weak] @ span, on[:, weak:] * gains[weak:]])


@dataclass(frozen=True)
class Whitening:
    """How a projection is fitted."""

    whiten: bool
    standardise: bool
    shrinkage: float
    components: int


def fit_projection(moments: Moments, how: Whitening, plain: Projection) -> Projection:
    """Add a whitening to `plain`, a projection that only centres."""
    if not how.whiten or not moments.counts.any():
        return plain
    scatter = measure_scatter(moments, how.standardise, plain)
    matrix = scatter.whitener(how.shrinkage, how.components)(scatter.axes)
    return replace(plain, matrix=np.ascontiguousarray(matrix))


def no_whitening(centre: Array, by_direction: bool = False) -> Projection:
    return Projection(centre.astype(np.float32), np.empty((0, 0), np.float32), by_direction)


def measure_scatter(moments: Moments, standardise: bool, plain: Projection) -> Scatter:
    """Find the scatter's axes. With `standardise`, every column first gets the same spread."""
    counts, spreads = moments.counts, moments.spreads
    scale = np.where(standardise & (spreads > 0), spreads, spreads.max() or 1)
    within = moments.scatter / np.outer(scale, scale * max(1, moments.freedom))
    variances, axes = scipy.linalg.eigh(within.astype(np.float32), driver="evd", check_finite=False)
    axes = axes / scale[:, None].astype(np.float32)
    means = (moments.means - plain.centre) * np.sqrt(counts / counts.sum())[:, None]
    return Scatter(axes, variances.clip(min=0), means[counts > 0].astype(np.float32) @ axes)
