"""A second opinion from the rows alone: linear discriminant analysis, with any inner layers.

It knows nothing of names, so its share of the score tells whether they help or mislead.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, class_means, unit
from tgg.core.data.folds import scarce
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.terms.basis import MOST_CLASSES_FOR_ROW_TERMS
from tgg.heads.classifier.terms.opinion import Opinion

# The scatter gains this many times the rows' total variance on its diagonal, so shrinkage fades as
# rows come. Tuned on training rows of the blood cells, EuroSAT and BANKING77.
SHRINKAGE = 0.3


@dataclass(frozen=True)
class Discriminant(Opinion):
    """A linear classifier for the `classes` that have rows enough. Its scores are in units of a
    class's squared distance from the centre.
    """

    # Inner layers also tell apart the occasions on which photos were taken, which flatters them on
    # held-out rows that have no groups.
    cost_nats = 0.05

    weights: Array  # (classes, features and inner layers)
    biases: Array
    classes: Array
    inner: int
    kept: float = 0.0
    gain: float = 1.0

    @classmethod
    def fit(cls, evidence: Evidence) -> "Discriminant | None":
        inner, count = evidence.inner, len(evidence.names)
        features = evidence.dataset.info.encoding.without_words(evidence.kept.features)
        rows = replace(evidence.kept, features=features).take(has_inner(features, inner))
        classes = ~scarce(np.bincount(rows.labels, minlength=count))
        if classes.sum() < 2 or count > MOST_CLASSES_FOR_ROW_TERMS:
            return None
        features = directions(rows.features, inner)
        centre, scales = features.mean(axis=0), balancing(features, inner)
        features = (features - centre) * scales
        means = class_means(features, rows.labels, count)
        residuals, rest = features - means[rows.labels], evidence.rest.moments
        if rest.counts.any() and evidence.dataset.named is not None:
            # Rows that are not kept still say where the last vectors' directions lie.
            last, share = rest.means.shape[1], rest.counts[:count] / evidence.counts.clip(min=1)
            theirs = (rest.means[:count] - centre[:last]) * scales[:last]
            means[:, :last] += share[:, None] * (theirs - means[:, :last])
        weights = _whitened(means, residuals, len(rows) - classes.sum())
        squares = (weights * means).sum(axis=1)
        size = max(float(squares[classes].mean()), 1e-12)
        weights = weights * scales / size
        biases = -squares / size / 2 - weights @ centre
        return cls(weights.astype(np.float32), biases.astype(np.float32), classes, inner)

    def can_read(self, features: Array) -> Array:
        return has_inner(features[:, : self.weights.shape[1]], self.inner)

    def alone(self, features: Array) -> Array:
        rows = directions(features[:, : self.weights.shape[1]], self.inner)
        return rows @ self.weights.T + self.biases


def has_inner(features: Array, inner: int) -> Array:
    """Whether each row came with its `inner` columns, which are all zero where it did not."""
    return (features[:, features.shape[1] - inner :] ** 2).sum(axis=1) >= 1e-12 * bool(inner)


def directions(features: Array, inner: int) -> Array:
    """The rows with their last vector at unit length, and their inner layers as they are."""
    width = features.shape[1] - inner
    return np.concatenate([unit(features[:, :width]), features[:, width:]], axis=1)


def balancing(features: Array, inner: int) -> Array:
    """Factors that give the last vector a total variance of one, and the inner layers the same,
    spread evenly over their columns.
    """
    last, layers = np.split(features.var(axis=0), [features.shape[1] - inner])
    # A few rows say little of one column's variance, so it is drawn towards the usual one.
    layers = inner * (layers + np.median(layers) / len(features)) if inner else layers
    return np.r_[np.full(len(last), last.sum()), layers].clip(min=1e-12).astype(np.float32) ** -0.5


def _whitened(means: Array, residuals: Array, freedom: int) -> Array:
    """The means times the inverse of the shrunk scatter, solved among the rows if they are few."""
    total = float((residuals**2).sum())
    if total < 1e-9:
        return means
    among_rows = len(residuals) < residuals.shape[1]
    gram = residuals @ residuals.T if among_rows else residuals.T @ residuals
    gram.flat[:: len(gram) + 1] += SHRINKAGE * total / max(1, freedom)
    given = residuals @ means.T if among_rows else means.T
    solved = scipy.linalg.solve(gram, given, assume_a="pos", overwrite_a=True, check_finite=False).T
    return means - solved @ residuals if among_rows else solved
