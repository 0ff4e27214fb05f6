"""Label propagation over the pile's own graph (TGG Eq. 11), which needs no even classes.

Each row of the pile is joined to its nearest, and labels and guesses spread along those edges. A
new row reads its neighbours and sends nothing, so its answer does not depend on its batch.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, blocks, by_blocks, largest, lengths, softmax, spaced, unit
from tgg.heads.classifier.terms.basis import Queries
from tgg.heads.classifier.terms.discriminant import balancing, directions

# All were tuned on the unlabelled rows of the piles of SLURP, the complaints, BANKING77, Grocery
# and SIB-200, and on narrow piles drawn from those.
COMPONENTS, MEASURED_ROWS = 256, 1_024
# A row has so many neighbours, or where classes have few rows, this share of a class.
MOST_NEIGHBOURS, FEWEST_NEIGHBOURS, NEIGHBOURS_SHARE = 12, 3, 0.35
STEPS, SPREAD, MOST_SAY = 10, 0.7, 0.7
# Large classes flood small ones, so what neighbours say is divided by this power of a class's size.
FLOODING_POWER = 0.25
# Neighbours lose their say as a row lies from one to the other multiple of their usual distance.
STRAY = (1.3, 1.6)
# Where neighbours' guesses agree little more than by chance (Cohen's kappa), the pile's clusters
# are not its classes, as when it is all of one class.
AGREEMENT = (0.3, 0.5)
RIDGE, RIDGE_SAY, MOST_RIDGE_ROWS = 0.1, 0.45, 2_048


@dataclass(frozen=True)
class Nodes:
    """Rows as `points`, whose products are the cosines between the centred rows, and `sizes`, their
    distances from the centre. `whitened` nodes were projected first, as plain features need to be.
    """

    whitened: bool
    inner: int
    centre: Array
    scales: Array
    axes: Array
    points: Array
    sizes: Array
    neighbours: int

    @classmethod
    def fit(cls, queries: Queries, inner: int | None, classes: int) -> "Nodes":
        """`inner` is how many inner columns end the features, or None to use the projected rows."""
        rows = queries.rows if inner is None else directions(queries.features, inner)
        sample = spaced(rows, MEASURED_ROWS)
        centre, scales = sample.mean(axis=0), balancing(sample, inner or 0)
        sample = unit((sample - centre) * scales)
        # The principal axes, by way of the smaller matrix. Those with no variance are left at zero.
        variances, mixes = scipy.linalg.eigh(sample @ sample.T, driver="evd", check_finite=False)
        kept = slice(-min(COMPONENTS, rows.shape[1]), None)
        gains = (variances[kept] > 1e-4) / np.sqrt(variances[kept].clip(min=1e-4))
        axes = np.ascontiguousarray(sample.T @ (mixes[:, kept] * gains), np.float32)
        wanted = np.clip(NEIGHBOURS_SHARE * len(rows) / classes, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)
        count = min(int(wanted), len(rows) - 2)
        empty = cls(inner is None, inner or 0, centre, scales, axes, axes, centre, count)
        points, sizes = empty.placed(queries)
        return replace(empty, points=points.astype(np.float32), sizes=sizes.astype(np.float32))

    def placed(self, queries: Queries) -> tuple[Array, Array]:
        rows = queries.rows
        if not self.whitened:
            rows = directions(queries.features[:, : len(self.centre)], self.inner)
        rows = (rows - self.centre) * self.scales
        return unit(rows) @ self.axes, lengths(rows)

    @cached_property
    def edges(self) -> Any:
        """(nodes, nodes), sparse: the weight with which each node reads the others."""
        found = []
        for block in blocks(len(self.points), len(self.points)):
            cosines = self.points[block] @ self.points.T
            cosines[np.arange(len(cosines)), np.arange(block.start, block.stop)] = -np.inf
            found.append(largest(cosines, self.neighbours + 1))
        index, cosines = map(np.concatenate, zip(*found, strict=True))
        weights = _summing_to_one(cosines[:, :-1] - cosines[:, -1:] + 1e-9)
        starts, shape = np.arange(0, weights.size + 1, self.neighbours), (len(index),) * 2
        return scipy.sparse.csr_array((weights.ravel(), index[:, :-1].ravel(), starts), shape)

    def distances(self, weights: Any, points: Array, sizes: Array) -> Array:
        """The mean squared distance from rows to the nodes that they read with these weights."""
        towards = weights @ (self.points * self.sizes[:, None])
        return sizes**2 + weights @ self.sizes**2 - 2 * sizes * (points * towards).sum(axis=1)

    def agreement(self, guesses: Array) -> float:
        """From 0 to 1, how far the nodes' clusters are the classes that are guessed for them."""
        edges, shares = self.edges.tocoo(), np.bincount(guesses) / len(guesses)
        same = edges.data @ (guesses[edges.row] == guesses[edges.col]) / len(guesses)
        return float(
            np.interp((same - shares @ shares) / (1.001 - shares @ shares), AGREEMENT, (0, 1))
        )


@dataclass(frozen=True)
class Ridge:
    """Kernel ridge regression on the labelled nodes, of what the names alone get wrong."""

    names: Array  # (classes, features), scaled to give logits
    points: Array
    coefficients: Array  # (labelled nodes, classes)
    say: float

    @classmethod
    def fit(
        cls, names: Array, features: Array, points: Array, labels: Array, say: float
    ) -> "Ridge":
        features, points, labels = (spaced(x, MOST_RIDGE_ROWS) for x in (features, points, labels))
        errors = -_by_name(names, features)
        errors[np.arange(len(labels)), labels] += 1
        gram = np.exp(points @ points.T - 1) + RIDGE * np.eye(len(points), dtype=np.float32)
        solved = scipy.linalg.solve(gram, errors, assume_a="pos", check_finite=False)
        return cls(names, points, np.ascontiguousarray(solved, np.float32), RIDGE_SAY * say)

    def __call__(self, features: Array, points: Array) -> Array:
        """Probabilities, times its `say`."""
        fitted = np.exp(points @ self.points.T - 1) @ self.coefficients
        return self.say * _summing_to_one(np.maximum(_by_name(self.names, features) + fitted, 1e-6))


@dataclass(frozen=True)
class Graph:
    """`values` are what each node says of the classes, and `radii` its distance to its neighbours.

    It mixes probabilities, so it needs the other terms' `temperature` and `offsets`.
    """

    nodes: Nodes
    values: Array  # (nodes, classes)
    radii: Array
    say: float
    ridge: Ridge | None
    temperature: float
    offsets: Array

    def __call__(self, queries: Queries) -> Array:
        logits = (queries.total + self.offsets) / self.temperature
        logits = logits - logits.max(axis=1, keepdims=True)
        logits = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        points, sizes = self.nodes.placed(queries)
        kept, others = 1.0, 0 * logits
        if self.ridge:
            kept, others = 1 - self.ridge.say, self.ridge(queries.features, points)
        placed = np.concatenate([points, sizes[:, None]], axis=1)
        heard = by_blocks(self._heard, placed, len(self.values))
        left = 1 - heard.sum(axis=1, keepdims=True)
        mixed = np.logaddexp(np.log(left * kept) + logits, np.log(left * others + heard + 1e-30))
        return self.temperature * (mixed - logits)

    def _heard(self, placed: Array) -> Array:
        """What the rows' neighbours say, times their say."""
        points, sizes, count = placed[:, :-1], placed[:, -1], self.nodes.neighbours
        cosines = points @ self.nodes.points.T
        bar = -np.partition(-cosines, count, axis=1)[:, count : count + 1]
        weights = _summing_to_one(np.maximum(cosines - bar, 0) + 1e-12)
        stray = self.nodes.distances(weights, points, sizes) / (weights @ self.radii + 1e-9)
        return _said(weights @ self.values, stray, self.say)


def propagated(nodes: Nodes, start: Array, labels: Array) -> Array:
    """What each node says once the `start` probabilities have spread. The first nodes are held at
    their `labels`. Both are (nodes, classes).
    """
    edges = nodes.edges + nodes.edges.T
    edges = scipy.sparse.diags_array(1 / edges.sum(axis=1)) @ edges
    values, held = start.copy(), np.arange(len(labels))
    for step in range(STEPS + 1):
        values = (1 - SPREAD) * start + SPREAD * (edges @ values) if step else values
        values[held], values[held, labels] = 0, 1
    sizes = values.mean(axis=0) + 0.1 / values.shape[1]
    return (values * sizes**-FLOODING_POWER).astype(np.float32)


def say_of(nodes: Nodes) -> float:
    """The neighbours' share of an answer, at most. A few say less than many."""
    return MOST_SAY * nodes.neighbours / MOST_NEIGHBOURS


def radii_of(nodes: Nodes) -> Array:
    return nodes.distances(nodes.edges, nodes.points, nodes.sizes).clip(min=0).astype(np.float32)


def smoothed(nodes: Nodes, start: Array, say: float) -> Array:
    """The nodes' own probabilities, once each has read its neighbours as a new row would."""
    values, radii = propagated(nodes, start, np.empty(0, int)), radii_of(nodes)
    heard = _said(nodes.edges @ values, radii / (nodes.edges @ radii + 1e-9), say)
    return (1 - heard.sum(axis=1, keepdims=True)) * start + heard


def _said(values: Array, stray: Array, say: float) -> Array:
    nearness = np.minimum(np.maximum((STRAY[1] - stray) / (STRAY[1] - STRAY[0]), 0), 1)
    return say * nearness[:, None] * _summing_to_one(values)


def _by_name(names: Array, features: Array) -> Array:
    return softmax(unit(features[:, : names.shape[1]]) @ names.T)


def _summing_to_one(values: Array) -> Array:
    return values / values.sum(axis=1, keepdims=True)
