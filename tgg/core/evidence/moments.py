"""All that whitening and prototypes need of some rows, in a form that adds up."""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.vectors import Array, blocks, class_means, unit
from tgg.core.data.rows import Rows


@dataclass(frozen=True)
class Moments:
    """Each class's count and mean, and the rows' pooled scatter around those means.

    The scatter has `freedom` degrees of freedom, and with none it may be a plain zero.
    """

    counts: Array
    means: Array
    scatter: Array
    freedom: int

    def plus(self, other: "Moments", sign: int = 1) -> "Moments":
        """Add other rows' moments, by Chan's update. With a `sign` of -1, take them out instead."""
        more = sign * other.counts
        counts, gaps = self.counts + more, other.means - self.means
        share = np.where(counts > 0, more / counts.clip(min=1), 0)
        means = (self.means + share[:, None] * gaps) * (counts > 0)[:, None]
        scatter = self.scatter + sign * other.scatter
        if (both := self.counts * share != 0).any():
            scatter = scatter + gaps[both].T * (self.counts * share)[both] @ gaps[both]
        freedom = self.freedom + sign * (other.freedom + int(both.sum()))
        return Moments(counts, means, scatter, freedom)

    def take(self, classes: Array) -> "Moments":
        """The moments of those classes, where -1 is a new one. The scatter stays whole."""
        old = classes >= 0
        return replace(
            self, counts=self.counts[classes] * old, means=self.means[classes] * old[:, None]
        )

    def without_scatter(self) -> "Moments":
        return replace(self, scatter=np.zeros(()), freedom=0)

    @property
    def centre(self) -> Array:
        return self.counts @ self.means / max(1, self.counts.sum())

    @property
    def spreads(self) -> Array:
        """Each column's standard deviation over all the rows."""
        within = np.diag(self.scatter) / self.freedom if self.freedom else 0
        between = self.counts @ (self.means - self.centre) ** 2 / max(1, self.counts.sum())
        spreads = np.sqrt(np.maximum(within + between, 0))
        return spreads * (spreads > 1e-7 * np.abs(self.centre))  # Less is rounding.


def moments_of(rows: Rows, classes: int, by_direction: bool) -> Moments:
    """The moments of the rows, each first given unit length if `by_direction`."""
    features = unit(rows.features) if by_direction else rows.features
    counts, width = np.bincount(rows.labels, minlength=classes), features.shape[1]
    means, scatter = class_means(features, rows.labels, classes), np.zeros(())
    for block in blocks(len(rows), width // 4, 8_192):
        residuals = features[block] - means[rows.labels[block]]
        # Dividing keeps squares within float32, whatever the units.
        residuals /= (size := float(max(residuals.max(), -residuals.min())) or 1.0)
        scatter = scatter + (residuals.T @ residuals).astype(np.float64) * size**2
    return Moments(counts, means.astype(np.float64), scatter, len(rows) - int((counts > 0).sum()))
