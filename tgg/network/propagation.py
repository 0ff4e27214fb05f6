"""Label propagation over the generated graph, and the dual loss (Eq. 11-12).

Queries send nothing, so (I - mu S)^-1 Y falls into two steps: spread the labels among the
supports, then let each query collect from them.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tgg.network.edges import dense
from tgg.network.gcn import degrees, normalise

MOST_DENSE_CLASSES = 2_048
SERIES_ERROR = 1e-3


def spread_labels(edges: Tensor, index: Tensor, mu: float) -> Tensor:
    """(1 - mu) (I - mu S)^-1 in closed form: each support's share of each label.

    edges and index are (classes, neighbours).
    """
    own, theirs = normalise(edges, index, degrees(edges))
    system = torch.diag(1 - mu * own) - mu * dense(index, theirs, len(index))
    return (1 - mu) * torch.linalg.inv(system)


def propagator(edges: Tensor, index: Tensor, mu: float) -> Callable[[Tensor], Tensor]:
    """A function from queries' edges to their shares of each label, both (queries, classes)."""
    if len(index) <= MOST_DENSE_CLASSES:
        spread = spread_labels(edges, index, mu)
        return lambda received: received @ spread
    return series_propagator(edges, index, mu)


def series_propagator(edges: Tensor, index: Tensor, mu: float) -> Callable[[Tensor], Tensor]:
    """The same by Jacobi iteration, with no matrix of classes by classes."""
    own, theirs = normalise(edges, index, degrees(edges))
    kept = (1 - mu * own)[:, None]
    # The transpose, as bags: for each class, the supports that receive from it.
    targets, order = index.flatten().sort(stable=True)
    starts = torch.searchsorted(targets, torch.arange(len(index), device=index.device))
    senders, weights = order // index.shape[1], mu * theirs.flatten()[order]
    rate = float((mu * (1 - own) / kept[:, 0]).max().clamp(1e-6, 0.99))
    steps = math.ceil(math.log(SERIES_ERROR) / math.log(rate))

    def propagate(received: Tensor) -> Tensor:
        start = received.T.contiguous()
        shares = start / kept
        for _ in range(steps):
            passed = torch.nn.functional.embedding_bag(
                senders, shares, starts, per_sample_weights=weights, mode="sum"
            )
            shares = passed.add_(start).div_(kept)
        return (1 - mu) * shares.T

    return propagate


def dual_loss(edges: Tensor, index: Tensor, seen: Tensor, received: Tensor, mu: float) -> Tensor:
    """Eq. 12: propagate over the edges at seen nodes, then over those at unseen nodes, and compare.

    received is (queries, classes), each row summing to one.
    """
    at_seen = seen[:, None] | seen[index]
    at_unseen = ~seen[:, None] | ~seen[index]
    gap = spread_labels(edges * at_seen, index, mu) - spread_labels(edges * at_unseen, index, mu)
    return gap.square().sum() + (received @ gap).square().sum()
