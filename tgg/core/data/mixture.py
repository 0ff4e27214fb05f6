"""The share of some rows that are like labelled ones, judged with each row held out.

A score that finds labelled rows is learned against the others. Above the labelled rows' median
score lie half of them, and so half of the others that are like them. This is the top-bin estimate
of Garg et al., "Mixture proportion estimation and PU learning" (2021), at one fixed bin.
"""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, column_scales

MIXTURE_RIDGE = 0.3
# Each end of the interval is wrong this often.
INTERVAL_TAIL = 0.05


@dataclass(frozen=True)
class Share:
    """An estimate from 0 to 1, and its interval."""

    low: float
    likeliest: float
    high: float


def share_like_labelled(labelled: Array, marks: Array, others: Array) -> Share:
    """Estimate the share of the `others` that would have a label.

    `labelled` and `others` are features. `marks` is (labelled rows, labels), true where held.
    """
    from scipy.special import betaincinv  # Slow to import, and most data never needs it.

    targets = np.pad(np.column_stack([marks.any(axis=1), marks]), [(0, len(others)), (0, 0)])
    held = _held_out_fit(np.concatenate([labelled, others]), targets.astype(np.float64))
    # Having any label may be hard to learn where having a certain one is easy.
    scores = held[:, 0] + held[:, 1:].max(axis=1)
    in_top = scores >= np.median(scores[: len(labelled)])
    known, alike = in_top[: len(labelled)].sum(), in_top[len(labelled) :].sum()
    low, high = betaincinv(alike + 0.5, known + 0.5, [INTERVAL_TAIL, 1 - INTERVAL_TAIL])
    odds = np.array([low / (1 - low) * bool(alike), alike / known, high / (1 - high)])
    return Share(*np.minimum(1, odds * len(labelled) / len(others)).tolist())


def _held_out_fit(features: Array, targets: Array) -> Array:
    """Kernel ridge regression's answer for each row, as fitted without that row."""
    points = features.astype(np.float64) - features.mean(axis=0)
    points /= column_scales(points)
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    kernel = np.exp(-distances / (distances.mean() or 1))
    inverse = np.linalg.inv(kernel + MIXTURE_RIDGE * np.eye(len(points)))
    return np.asarray(targets - inverse @ targets / inverse.diagonal()[:, None])
