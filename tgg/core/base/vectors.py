"""Geometry of rows of vectors, in blocks so that nothing grows with rows times classes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BLOCK_CELLS = 4_000_000


def blocks(rows: int, width: int, most: int = 2_048) -> Iterator[slice]:
    """Slices of at most `most` rows, and of at most BLOCK_CELLS cells at that width."""
    size = min(most, max(1, BLOCK_CELLS // max(width, 1)))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def by_blocks(work: Callable[[Array], Array], rows: Array, width: int) -> Array:
    """Apply `work` to a block of rows at a time. Rows that an export is tracing go whole."""
    if not isinstance(rows, np.ndarray) or len(parts := list(blocks(len(rows), width))) < 2:
        return work(rows)
    first = work(rows[parts[0]])
    done = np.empty((len(rows), *first.shape[1:]), first.dtype)
    for block in parts:
        done[block] = work(rows[block]) if block.start else first
    return done


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def class_means(features: Array, labels: Array, classes: int) -> Array:
    """Each class's mean row, (classes, width), with zeros for a class that has no rows."""
    counts = np.bincount(labels, minlength=classes).clip(min=1).astype(features.dtype)
    return class_sums(features, labels, classes) / counts[:, None]


def class_sums(features: Array, labels: Array, classes: int) -> Array:
    sums = np.zeros((classes, features.shape[1]), features.dtype)
    for label, members in enumerate(members_by_class(labels, classes)):
        if len(members):
            sums[label] = features[members].sum(axis=0, dtype=np.float64)
    return sums


def members_by_class(labels: Array, classes: int) -> list[Array]:
    """For each class, the positions of its rows."""
    ends = np.bincount(labels, minlength=classes).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def ranks_in_class(labels: Array, keys: Array) -> Array:
    """Each row's place among those of its class, in the order of the keys."""
    order, counts, ranks = np.lexsort([keys, labels]), np.bincount(labels), np.empty_like(labels)
    ranks[order] = np.arange(len(labels)) - (counts.cumsum() - counts)[labels[order]]
    return ranks


def firsts(keys: Array) -> Array:
    """For each key, the position of the first that equals it."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def positions(keys: Array, among: Array) -> Array:
    """The first position of each key in `among`, or -1."""
    found = firsts(np.concatenate([among, keys]))[len(among) :]
    return np.where(found < len(among), found, -1)


def column_scales(features: Array) -> Array:
    """A divisor for each column: its standard deviation, or the median one if that is larger."""
    spread = features.std(axis=0)
    return np.maximum(spread, np.median(spread[spread > 0]) if spread.any() else 1)


def spaced(values: Array, most: int) -> Array:
    """At most `most` of the values, taken at even steps."""
    return values if len(values) <= most else values[np.arange(most) * len(values) // max(most, 1)]


def largest(scores: Array, count: int) -> tuple[Array, Array]:
    """The columns and the values of each row's `count` largest scores, best first."""
    if count == 1:
        index = scores.argmax(axis=1)[:, None]
    elif count < scores.shape[1]:
        index = np.argpartition(-scores, count, axis=1)[:, :count]
    else:
        index = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    values = np.take_along_axis(scores, index, axis=1)
    order = np.argsort(-values, axis=1, kind="stable")
    return np.take_along_axis(index, order, axis=1), np.take_along_axis(values, order, axis=1)


def nearest_others(vectors: Array, count: int, among: Array | None = None) -> tuple[Array, Array]:
    """Each vector's `count` largest dot products with the others, or with those in `among`."""
    pool = np.arange(len(vectors)) if among is None else among
    count = max(0, min(count, len(pool) - 1))
    candidates = vectors[pool]
    found = []
    for block in blocks(len(vectors), len(pool)):
        products = vectors[block] @ candidates.T
        products[np.arange(block.start, block.stop)[:, None] == pool] = -np.inf
        found.append(largest(products, count))
    index, values = map(np.concatenate, zip(*found, strict=True))
    return pool[index], values


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
