"""Rows that stand for many others: uncertainty herding (Bae, Oliveira and Sutherland, 2025).

A labelled row covers a row by k = exp((cosine - 1) / width). Each pick adds the most cover, where a
row counts by the model's doubt of it.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, blocks, column_scales, spaced, unit

# The width reaches a third of the rows of a class. With few classes known, there may be more.
REACH, FEWEST_CLASSES = 1 / 3, 20
MEASURED_ROWS = 512


@dataclass(frozen=True)
class Cover:
    """`kernel` is k between the rows, and `reached` each one's greatest k to a labelled row."""

    kernel: Array
    reached: Array

    def including(self, picks: Array) -> "Cover":
        reached = np.maximum(self.reached, self.kernel[picks].max(axis=0, initial=0))
        return Cover(self.kernel, reached)


def cover_of(rows: Array, labelled: Array, classes: int) -> Cover:
    """Both are (rows, width). They are compared by direction from the centre of them all."""
    centre = (rows.sum(axis=0) + labelled.sum(axis=0)) / (len(rows) + len(labelled))
    scales = column_scales(spaced(rows, MEASURED_ROWS))
    rows, labelled = unit((rows - centre) / scales), unit((labelled - centre) / scales)
    kernel = rows @ rows.T
    rank = min(len(rows) - 1, max(1, int(REACH * len(rows) / max(classes, FEWEST_CLASSES))))
    distances = np.partition(1 - spaced(kernel, MEASURED_ROWS), rank, axis=1)[:, rank]
    width = max(float(np.median(distances)), 1e-3)
    nearest = np.concatenate(
        [
            (rows[b] @ labelled.T).max(axis=1, initial=-np.inf)
            for b in blocks(len(rows), len(labelled))
        ]
    )
    kernel -= 1
    kernel /= width
    return Cover(np.exp(kernel, out=kernel), np.exp((nearest - 1) / width))


def herd(cover: Cover, doubts: Array, count: int, barred: Array | None = None) -> Array:
    """The picks, best first. A gain can only fall, so most are never worked out again."""
    kernel, reached = cover.kernel, cover.reached

    def gains(rows: slice | int) -> Array:
        return (kernel[rows] - reached).clip(min=0) @ doubts

    first = np.concatenate([gains(block) for block in blocks(len(kernel), len(kernel), 64)])
    free = np.setdiff1d(np.arange(len(kernel)), [] if barred is None else barred)
    heap = sorted(zip((-first[free]).tolist(), free.tolist(), strict=True))
    picks: list[int] = []
    while heap and len(picks) < count:
        row = heapq.heappop(heap)[1]
        if heap and (gain := float(gains(row))) < -heap[0][0]:
            heapq.heappush(heap, (-gain, row))
        else:
            picks.append(row)
            reached = np.maximum(reached, kernel[row])
    return np.array(picks, np.int64)
