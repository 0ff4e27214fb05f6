"""Unlabelled rows taken together: soft k-means that starts from each row's own scores.

A row never counts towards its own class's mean, and classes are pushed towards equal shares only
as far as the batch already looks as if it held most of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from tgg.core.base.vectors import Array, blocks, largest, softmax, unit
from tgg.core.data.scores import Ranking
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import DEFAULT_BALANCE, Calibration

CANDIDATES = 16
MOST_BATCH_ROWS, MOST_BATCH_CELLS = 20_000, 50_000_000
ROUNDS, BALANCING_STEPS = 6, 6
# Balancing grows as the batch goes from the first of these shares of the classes to the second.
COVERAGE = (0.37, 0.52)
# A prototype counts as at most so many rows of the batch, and gains so many by its rows squared.
MOST_PROTOTYPE_ROWS, PROTOTYPE_ROWS_GAIN = 100.0, 6.0
# A new logit is so many times the new cosine, plus shares of the old logit less the old cosine.
COSINE_FACTOR, KEPT_LOGITS, KEPT_COSINE = 25.0, 0.8, 0.5
# From names alone: the same factor, and how many rows a name counts as.
NAMES_COSINE_FACTOR, NAME_ROWS = 12.0, 1.5
LOWEST_BAR = 0.35
# From each row's shares among its candidates to its new logits.
Revise = Callable[[Array], Array]


def most_together(classes: int) -> int:
    return min(MOST_BATCH_ROWS, MOST_BATCH_CELLS // classes)


@dataclass(frozen=True)
class KnownClasses:
    """The classes as they stand before the batch."""

    prototypes: Array
    counts: Array
    calibration: Calibration


@dataclass(frozen=True)
class Batch:
    """Projected rows, each with the `logits` of its likeliest classes, `index`."""

    rows: Array
    index: Array
    logits: Array
    classes: int

    def masses(self, shares: Array) -> Array:
        return np.bincount(self.index.ravel(), shares.ravel(), self.classes)

    def cosines(self, shares: Array, start: Array) -> Array:
        """Each row's cosines with its candidates' sums of the other rows, added to `start`."""
        pointers = np.arange(0, self.index.size + 1, self.index.shape[1])
        shape = (len(self.rows), self.classes)
        sums = (
            start + csr_array((shares.ravel(), self.index.ravel(), pointers), shape).T @ self.rows
        )
        products = _products(self.rows, sums, self.index)
        squares = (sums**2).sum(axis=1)[self.index] - 2 * shares * products + shares**2
        return (products - shares) / np.sqrt(squares.clip(min=1e-4))


def together(
    classifier: Classifier, features: Array, allowed: Array, new_share: float | None = None
) -> Array:
    """Probabilities for rows taken together, or alone where that won on validation."""
    parts = (features[block] for block in blocks(len(features), len(classifier.names)))
    logits = np.concatenate([classifier.logits(part, allowed, new_share) for part in parts])
    if not classifier.calibration.transductive:
        return softmax(logits.astype(np.float64))
    found = reassigned(classifier, features, logits, allowed, classifier.counts).astype(np.float64)
    return found / found.sum(axis=1, keepdims=True)


def reassigned(
    classifier: Classifier, features: Array, logits: Array, allowed: Array, counts: Array
) -> Array:
    """The rows' probabilities among `allowed`, from the `logits` that each has alone.

    `counts` are how many rows stand behind each prototype.
    """
    columns, values = largest(logits, 2 * CANDIDATES)
    batch = Batch(classifier.projection(features), allowed[columns], values, len(classifier.names))
    among = np.isin(classifier.everyone, allowed)
    # Validation's classes are even, and may ask for more balance than a user's batch can bear.
    calibration = replace(classifier.calibration, balance=DEFAULT_BALANCE)
    known = KnownClasses(classifier.prototypes, counts, calibration)
    shares, probabilities = softmax(reassign(batch, known, among)), softmax(logits)
    # The other classes keep the little that they had.
    mass = np.take_along_axis(probabilities, columns, axis=1).sum(axis=1, keepdims=True)
    np.put_along_axis(probabilities, columns, mass * shares, axis=1)
    return probabilities


def among_all(rows: Array, ranking: Ranking, known: KnownClasses) -> Ranking:
    """Rank rows together in the benchmark's generalised task. Use `transductive_offset` on it."""
    calibration, seen = known.calibration, ranking.seen
    index = np.hstack([ranking.seen_index, ranking.unseen_index])
    scores = np.hstack([ranking.seen_scores - calibration.even_offset, ranking.unseen_scores])
    batch = Batch(rows, index, scores / calibration.temperature, len(seen))
    scores = reassign(batch, known, np.ones(len(seen), bool))
    best: list[Array] = []
    for half in np.split(np.arange(index.shape[1]), [ranking.seen_index.shape[1]]):
        column, value = largest(scores[:, half], 1)
        best += [np.take_along_axis(index[:, half], column, axis=1), value]
    return Ranking(seen, *best)


def among_unseen(rows: Array, ranking: Ranking, known: KnownClasses) -> Array:
    """Each row's class, (rows, 1), where all are known to be of unseen classes."""
    logits = ranking.unseen_scores / known.calibration.unseen_temperature
    batch = Batch(rows, ranking.unseen_index, logits, len(ranking.seen))
    column, _ = largest(reassign(batch, known, ~ranking.seen), 1)
    return np.take_along_axis(batch.index, column, axis=1)


def reassign(batch: Batch, known: KnownClasses, among: Array) -> Array:
    """New logits for the batch's candidates, which are all `among` these classes."""
    unseen, shares = known.counts == 0, softmax(batch.logits)
    sure = batch.masses(shares**4) + 1e-9
    held = float(np.exp(-(sure / sure.sum()) @ np.log(sure / sure.sum())))  # Effective classes.
    full = np.interp(len(batch.rows) / among.sum(), (1, 4), (0, 1))
    balance = known.calibration.balance * full * np.interp(held / among.sum(), COVERAGE, (0, 1))
    revise = _from_names(batch, held) if unseen.all() else _from_prototypes(batch, known)
    logits = _balanced(batch, batch.logits, [among & unseen, among & ~unseen], balance)
    for _ in range(ROUNDS):
        logits = revise(softmax(logits))
        logits = _balanced(batch, logits, [among & unseen, among & ~unseen], balance)
    return logits


def _from_prototypes(batch: Batch, known: KnownClasses) -> Revise:
    """The k-means step. A prototype counts as some rows, so a class that the batch lacks stays."""
    vectors = known.prototypes
    weights = (known.calibration.anchor_weight + PROTOTYPE_ROWS_GAIN * known.counts**2).clip(
        max=MOST_PROTOTYPE_ROWS
    )
    start = weights.astype(np.float32)[:, None] * vectors
    before = _products(batch.rows, vectors, batch.index)
    kept = KEPT_LOGITS * batch.logits - COSINE_FACTOR * KEPT_COSINE * before
    return lambda shares: kept + COSINE_FACTOR * batch.cosines(shares, start)


def _from_names(batch: Batch, held: float) -> Revise:
    """The k-means step where no class has rows. Names may lie far from all rows, so rows are
    compared only with one another.

    A class gains where a row is nearer to it than a bar. The bar is high where many rows are alone
    in their classes, so that large classes do not swallow them, and low in a batch of few classes.
    """
    batch = replace(batch, rows=unit(batch.rows - batch.rows.mean(axis=0)))
    masses = batch.masses(softmax(batch.logits))
    alone = masses @ np.exp(-masses / 2) / len(batch.rows)
    height = np.interp(held, (4, 12), (LOWEST_BAR, min(1, LOWEST_BAR + 2.5 * alone)))

    def revise(shares: Array) -> Array:
        others = (batch.masses(shares)[batch.index] - shares).clip(min=0)
        trust = others / (others + NAME_ROWS)
        cosines = batch.cosines(shares, np.zeros((), np.float32))
        usual = (shares * trust * cosines).sum() / max((shares * trust).sum(), 1e-9)
        return batch.logits + NAMES_COSINE_FACTOR * trust * (cosines - height * usual)

    return revise


def _balanced(batch: Batch, logits: Array, kinds: list[Array], balance: float) -> Array:
    """Push the classes of each kind towards equal shares of that kind's rows."""
    bias = np.zeros(batch.classes)
    for _ in range(BALANCING_STEPS if balance else 0):
        sizes = batch.masses(softmax(logits + bias[batch.index])) + 1e-3
        for kind in filter(np.any, kinds):
            bias[kind] = balance * (bias[kind] - np.log(sizes[kind] / sizes[kind].mean()))
    return (logits + bias[batch.index]).astype(np.float32)


def _products(rows: Array, vectors: Array, index: Array) -> Array:
    if len(vectors) <= 32 * index.shape[1]:  # One product is then quicker than gathering.
        parts = [
            np.take_along_axis(rows[block] @ vectors.T, index[block], axis=1)
            for block in blocks(len(rows), len(vectors))
        ]
    else:
        parts = [
            np.einsum("nd,nkd->nk", rows[block], vectors[index[block]])
            for block in blocks(len(rows), index.shape[1] * rows.shape[1])
        ]
    return np.concatenate(parts)
