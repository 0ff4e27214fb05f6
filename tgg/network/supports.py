"""The graph's labelled nodes: for each class its prototype, and up to K real rows or dummies."""

from dataclasses import dataclass

import numpy as np
import torch

from tgg.base.vectors import Array, members_by_class, spaced, unit
from tgg.graph.class_graph import Neighbours
from tgg.network.edges import Supports
from tgg.network.propagation import MOST_DENSE_CLASSES
from tgg.protocol.dataset import Rows
from tgg.space.prototypes import Prototypes

MOST_SINGLES = 4_096


@dataclass(frozen=True)
class Singles:
    """`rows` is each node's position among the training rows, or -1 for a dummy."""

    features: Array
    labels: Array
    rows: Array


def shots_for(shots: int, classes: int) -> int:
    """K falls as classes grow, until the graph has prototypes alone."""
    return min(shots, MOST_SINGLES // classes) if classes <= MOST_DENSE_CLASSES else 0


def choose_singles(rows: Rows, dummies: Rows, shots: int) -> Singles:
    """`rows` are projected."""
    labels = np.concatenate([rows.labels, dummies.labels])
    by_class = members_by_class(labels, labels.max(initial=0) + 1)
    chosen = np.sort(np.concatenate([spaced(own, shots) for own in by_class]))
    real = chosen < len(rows)
    features = [rows.features[chosen[real]], dummies.features[chosen[~real] - len(rows)]]
    return Singles(unit(np.concatenate(features)), labels[chosen], np.where(real, chosen, -1))


def as_supports(
    prototypes: Prototypes, singles: Singles, graph: Neighbours, radius: float, device: torch.device
) -> Supports:
    def tensor(array: Array) -> torch.Tensor:
        return torch.tensor(array, device=device)

    return Supports(
        tensor(np.concatenate([prototypes.vectors, singles.features], dtype=np.float32)),
        tensor(np.concatenate([np.arange(len(prototypes.doubt)), singles.labels])),
        tensor(prototypes.doubt),
        tensor(prototypes.traits),
        tensor(graph.index),
        tensor(graph.weight),
        radius,
    )
