"""The transductive task: unlabelled rows, taken together, move the prototypes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tgg.base.vectors import Array, blocks, largest, softmax, unit
from tgg.protocol.scores import Ranking

CANDIDATES = 16
ROUNDS = 5
SHARPNESS = 30.0
BALANCING_STEPS = 10


@dataclass(frozen=True)
class Start:
    """The inductive result to start from."""

    ranking: Ranking
    prototypes: Array
    offset: float
    temperature: float
    anchor_weight: float


def reassign(rows: Array, start: Start, balance: float, unseen_only: bool) -> Ranking:
    """Soft k-means among each row's likeliest classes. No label is used.

    `balance`, from 0 to 1, is how hard to give equal shares of the rows to the unseen classes,
    and likewise to the seen.
    """
    ranking, seen = start.ranking, start.ranking.seen
    index = np.hstack([ranking.seen_index, ranking.unseen_index])
    barred = np.where(unseen_only & seen[index], -np.inf, 0).astype(np.float32)
    scores = np.hstack([ranking.seen_scores - start.offset, ranking.unseen_scores])
    scores = scores / start.temperature + barred
    pointers = np.arange(0, index.size + 1, index.shape[1])
    for _ in range(ROUNDS):
        shares = softmax(_balanced(scores, index, seen, balance))
        assigned = csr_array((shares.ravel(), index.ravel(), pointers), (len(rows), len(seen)))
        # Seen prototypes stay put: they are known well, and would only soak up unseen rows.
        moved = unit(start.anchor_weight * start.prototypes + assigned.T @ rows * ~seen[:, None])
        scores = SHARPNESS * _cosines(rows, moved, index) + barred
    scores = _balanced(scores, index, seen, balance)
    best: list[Array] = []
    for half in np.split(np.arange(index.shape[1]), [ranking.seen_index.shape[1]]):
        column, value = largest(scores[:, half], 1)
        best += [np.take_along_axis(index[:, half], column, axis=1), value]
    return Ranking(seen, *best)


def _balanced(scores: Array, index: Array, seen: Array, balance: float) -> Array:
    bias = np.zeros(len(seen), np.float32)
    for _ in range(BALANCING_STEPS if balance else 0):
        shares = softmax(scores + bias[index])
        sizes = np.bincount(index.ravel(), shares.ravel(), len(seen)) + 1e-3
        fair = np.where(seen, sizes[seen].mean(), sizes[~seen].mean())
        bias[:] = balance * (bias - np.log(sizes / fair))
    return scores + bias[index]


def _cosines(rows: Array, prototypes: Array, index: Array) -> Array:
    if len(prototypes) <= 32 * index.shape[1]:  # One product is then quicker than gathering.
        parts = [
            np.take_along_axis(rows[block] @ prototypes.T, index[block], axis=1)
            for block in blocks(len(rows), len(prototypes))
        ]
    else:
        parts = [
            np.einsum("nd,nkd->nk", rows[block], prototypes[index[block]])
            for block in blocks(len(rows), index.shape[1] * rows.shape[1])
        ]
    return np.concatenate(parts)
