"""The graph's labelled nodes: for each class its prototype, and up to K real rows or dummies."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, members_by_class, spaced, unit
from tgg.core.data.rows import Rows

MOST_SINGLES = 4_096
# Past this many classes, labels are propagated over a sparse graph of prototypes alone.
MOST_CLASSES_WITH_SINGLES = 2_048


@dataclass(frozen=True)
class Singles:
    """The supports that are single rows or dummies, as against prototypes.

    `rows` is each one's position among the training rows, or -1 for a dummy.
    """

    features: Array
    labels: Array
    rows: Array


def shots_for(shots: int, classes: int) -> int:
    """Limit K, which falls as classes grow until the graph has prototypes alone."""
    return min(shots, MOST_SINGLES // classes) if classes <= MOST_CLASSES_WITH_SINGLES else 0


def choose_singles(rows: Rows, dummies: Rows, shots: int) -> Singles:
    """Take up to `shots` of each class, evenly from its projected rows and its dummies."""
    labels = np.concatenate([rows.labels, dummies.labels])
    by_class = members_by_class(labels, labels.max(initial=0) + 1)
    chosen = np.sort(np.concatenate([spaced(members, shots) for members in by_class]))
    real = chosen < len(rows)
    features = [rows.features[chosen[real]], dummies.features[chosen[~real] - len(rows)]]
    return Singles(unit(np.concatenate(features)), labels[chosen], np.where(real, chosen, -1))
