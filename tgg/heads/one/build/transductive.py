"""Unlabelled rows taken together: soft k-means that starts from each row's own scores, and
then propagation over their graph.

A row never counts towards its own class's mean, and classes are pushed towards equal shares only
as far as the batch already looks as if it held most of them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, blocks, largest, softmax, unit
from tgg.core.data.rows import Rows
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import Queries
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.classifier.terms.graph import Nodes, say_of, smoothed
from tgg.heads.classifier.terms.pile import evenness

CANDIDATES, FEWEST_NODES = 32, 5
MOST_BATCH_ROWS, MOST_BATCH_CELLS = 20_000, 50_000_000
ROUNDS, BALANCING_STEPS = 6, 6
# How far classes are pushed towards equal shares. It grows with the evenness of the sure guesses.
BALANCE, COVERAGE = 0.65, (0.37, 0.52)
# A prototype counts as so many rows of the batch, from least to most, by its own rows squared.
ANCHOR_ROWS, MOST_PROTOTYPE_ROWS, PROTOTYPE_ROWS_GAIN = 2.0, 100.0, 6.0
# A new logit is so many times the new cosine, plus shares of the old logit less the old cosine.
COSINE_FACTOR, KEPT_LOGITS, KEPT_COSINE = 25.0, 0.8, 0.5
# From names alone: the same factor, and how many rows a name counts as.
NAMES_COSINE_FACTOR, NAME_ROWS = 12.0, 1.5
LOWEST_BAR = 0.35
# From names alone, k-means would divide a batch of one class. It grows with the guesses' evenness.
NAMES_COVERAGE = (0.15, 0.4)
# From each row's shares among its candidates to its new logits.
Revise = Callable[[Array], Array]


def batches_of(rows: Array, classes: int) -> list[Array]:
    """Rows' numbers, divided into batches that are each like the whole: files are often sorted."""
    count = math.ceil(len(rows) / min(MOST_BATCH_ROWS, MOST_BATCH_CELLS // classes))
    shuffled = np.random.default_rng(0).permutation(rows)
    return list(map(np.sort, np.array_split(shuffled, count))) if count else []


def nodes_of(classifier: Classifier, features: Array, classes: int) -> Nodes:
    """An encoder's rows are compared as they are, with their inner layers if all have them."""
    encoding, rows = classifier.encoding, classifier.projection(features)
    if classifier.evidence.dataset.named is None:
        return Nodes.fit(Queries(features, rows), None, classes)
    if has_inner(layers := encoding.without_words(features), encoding.inner).all():
        return Nodes.fit(Queries(layers, rows), encoding.inner, classes)
    return Nodes.fit(Queries(encoding.last_vectors(features), rows), 0, classes)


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
    shares = softmax(logits.astype(np.float64))
    if not classifier.calibration.transductive or len(features) < FEWEST_NODES:
        return shares
    nodes = nodes_of(classifier, features, len(allowed))
    trust = nodes.agreement(logits.argmax(axis=1))
    if not classifier.counts.any():
        trust *= np.interp(evenness((shares**4).sum(axis=0)), NAMES_COVERAGE, (0, 1))
    shares += trust * (
        reassigned(classifier, features, logits, allowed, classifier.counts) - shares
    )
    shares = smoothed(nodes, shares, say_of(nodes))
    return shares / shares.sum(axis=1, keepdims=True)


def reassigned(
    classifier: Classifier, features: Array, logits: Array, allowed: Array, counts: Array
) -> Array:
    """The rows' probabilities among `allowed`, from the `logits` that each has alone.

    `counts` are how many rows stand behind each prototype.
    """
    columns, values = largest(logits, CANDIDATES)
    batch = Batch(classifier.projection(features), allowed[columns], values, len(classifier.names))
    among = np.isin(classifier.everyone, allowed)
    shares = softmax(_reassign(batch, classifier, counts, among))
    probabilities = softmax(logits)
    # The other classes keep the little that they had.
    mass = np.take_along_axis(probabilities, columns, axis=1).sum(axis=1, keepdims=True)
    np.put_along_axis(probabilities, columns, mass * shares, axis=1)
    return probabilities


def on_benchmark(classifier: Classifier, rows: Rows) -> tuple[Array, Array]:
    """The benchmark's two tasks, as `--together` does them: each unseen row's class among the
    unseen, and each row's among all, where half are expected to be unseen.
    """
    unseen, everyone = classifier.counts == 0, classifier.everyone
    tasks = ((unseen[rows.labels], everyone[unseen]), (np.ones(len(rows), bool), everyone))
    guesses = np.zeros((2, len(rows)), np.int64)
    for found, (asked, allowed) in zip(guesses, tasks, strict=True):
        for batch in batches_of(np.flatnonzero(asked), len(everyone)):
            shares = together(classifier, rows.features[batch], allowed, 0.5)
            found[batch] = allowed[shares.argmax(axis=1)]
    return guesses[0], guesses[1]


def _reassign(batch: Batch, model: Classifier, counts: Array, among: Array) -> Array:
    """New logits for the batch's candidates, which are all `among` these classes."""
    unseen, shares = counts == 0, softmax(batch.logits)
    sure = batch.masses(shares**4) + 1e-9
    held = float(np.exp(-(sure / sure.sum()) @ np.log(sure / sure.sum())))  # Effective classes.
    full = np.interp(len(batch.rows) / among.sum(), (1, 4), (0, 1))
    balance = BALANCE * full * np.interp(evenness(sure[among]), COVERAGE, (0, 1))
    revise = _from_names(batch, held) if unseen.all() else _from_prototypes(batch, model, counts)
    kinds = [among & unseen, among & ~unseen]
    logits = _balanced(batch, batch.logits, kinds, balance)
    for _ in range(ROUNDS):
        logits = _balanced(batch, revise(softmax(logits)), kinds, balance)
    return logits


def _from_prototypes(batch: Batch, model: Classifier, counts: Array) -> Revise:
    """The k-means step. A prototype counts as some rows, so a class that the batch lacks stays."""
    weights = ANCHOR_ROWS + PROTOTYPE_ROWS_GAIN * counts**2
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
