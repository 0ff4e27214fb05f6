"""Unlabelled rows taken together: soft k-means that starts from each row's own scores.

A row never counts towards its own class's mean, and classes are pushed towards equal shares only
as far as the batch already looks as if it held most of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, blocks, largest, softmax, unit
from tgg.core.data.dataset import Rows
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
            start
            + scipy.sparse.csr_array((shares.ravel(), self.index.ravel(), pointers), shape).T
            @ self.rows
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
    shares = softmax(_reassign(batch, classifier, counts, among, DEFAULT_BALANCE))
    probabilities = softmax(logits)
    # The other classes keep the little that they had.
    mass = np.take_along_axis(probabilities, columns, axis=1).sum(axis=1, keepdims=True)
    np.put_along_axis(probabilities, columns, mass * shares, axis=1)
    return probabilities


def on_benchmark(
    classifier: Classifier, calibration: Calibration, rows: Rows, ranking: Ranking
) -> tuple[Array, Ranking]:
    """The benchmark's two tasks with the rows taken together, from the `ranking` of each alone.

    It gives each row's class among the unseen, which is revised only for rows of those classes,
    and a ranking among all classes, which takes the `transductive_offset`.
    """
    seen, projected = ranking.seen, classifier.projection(rows.features)

    def revised(asked: Array | slice, index: Array, logits: Array, among: Array) -> Array:
        batch = Batch(projected[asked], index[asked], logits[asked], len(seen))
        return _reassign(batch, classifier, classifier.counts, among, calibration.balance)

    asked, index = ~seen[rows.labels], ranking.unseen_index
    logits = revised(asked, index, ranking.unseen_scores / calibration.unseen_temperature, ~seen)
    zero_shot = index[:, 0].copy()
    zero_shot[asked] = _best(index[asked], logits)[0][:, 0]
    if not seen.any():
        return zero_shot, replace(ranking.take(np.s_[:, :1]), unseen_index=zero_shot[:, None])
    index, half = np.hstack([ranking.seen_index, index]), ranking.seen_index.shape[1]
    scores = np.hstack([ranking.seen_scores - calibration.even_offset, ranking.unseen_scores])
    logits = revised(slice(None), index, scores / calibration.temperature, np.ones_like(seen))
    best_seen = _best(index[:, :half], logits[:, :half])
    return zero_shot, Ranking(seen, *best_seen, *_best(index[:, half:], logits[:, half:]))


def _best(index: Array, logits: Array) -> tuple[Array, Array]:
    column, value = largest(logits, 1)
    return np.take_along_axis(index, column, axis=1), value


def _reassign(
    batch: Batch, model: Classifier, counts: Array, among: Array, balance: float
) -> Array:
    """New logits for the batch's candidates, which are all `among` these classes."""
    unseen, shares = counts == 0, softmax(batch.logits)
    sure = batch.masses(shares**4) + 1e-9
    held = float(np.exp(-(sure / sure.sum()) @ np.log(sure / sure.sum())))  # Effective classes.
    full = np.interp(len(batch.rows) / among.sum(), (1, 4), (0, 1))
    balance *= full * np.interp(held / among.sum(), COVERAGE, (0, 1))
    revise = _from_names(batch, held) if unseen.all() else _from_prototypes(batch, model, counts)
    kinds = [among & unseen, among & ~unseen]
    logits = _balanced(batch, batch.logits, kinds, balance)
    for _ in range(ROUNDS):
        logits = _balanced(batch, revise(softmax(logits)), kinds, balance)
    return logits


def _from_prototypes(batch: Batch, model: Classifier, counts: Array) -> Revise:
    """The k-means step. A prototype counts as some rows, so a class that the batch lacks stays."""
    weights = model.calibration.anchor_weight + PROTOTYPE_ROWS_GAIN * counts**2
    start = weights.clip(max=MOST_PROTOTYPE_ROWS).astype(np.float32)[:, None] * model.prototypes
    before = _products(batch.rows, model.prototypes, batch.index)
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
