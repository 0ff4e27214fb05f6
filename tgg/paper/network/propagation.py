"""Label propagation over the generated graph, and the dual loss (Eq. 11-12).

Queries send nothing, so (I - mu S)^-1 Y falls into two steps: spread the labels among the
supports, then let each query collect from them.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from tgg.paper.network.edges import dense, weighted_sum
from tgg.paper.network.gcn import degrees, normalise
from tgg.paper.network.supports import MOST_CLASSES_WITH_SINGLES

MOST_SOLVED_NODES = 512
ITERATION_ERROR = 1e-3
Propagate = Callable[[Tensor, Tensor], Tensor]


def spread_labels(edges: Tensor, index: Tensor, labels: Tensor, mu: float) -> Tensor:
    """(1 - mu) (I - mu S)^-1 Y: each support's share of each label, (nodes, classes).

    edges and index are (nodes, neighbours). With many more nodes than labels, iterating is quicker
    than solving, except for the gradient of an episode's small graph.
    """
    loops, weights = normalise(edges, index, degrees(edges))
    known = torch.nn.functional.one_hot(labels).to(edges.dtype)
    if len(index) <= max(MOST_SOLVED_NODES * edges.requires_grad, known.shape[1]):
        system = torch.diag(1 - mu * loops) - mu * dense(index, weights, len(index))
        return (1 - mu) * torch.linalg.solve(system, known)
    kept = (1 - mu * loops)[:, None]
    shares = known / kept
    for _ in range(_iterations(loops, mu)):
        shares = (known + weighted_sum(shares, index, mu * weights)) / kept
    return (1 - mu) * shares


def _iterations(loops: Tensor, mu: float) -> int:
    """How many Jacobi iterations bring the error under ITERATION_ERROR."""
    rate = float(
        (mu * (1 - loops) / (1 - mu * loops)).detach().nan_to_num().max().clamp(1e-6, 0.99)
    )
    return math.ceil(math.log(ITERATION_ERROR) / math.log(rate))


def collect(spread: Tensor, received: Tensor, singles: Tensor) -> Tensor:
    """Give each query its share of each label, from the supports' shares `spread`.

    received is the queries' edges to every prototype, then to the single supports `singles`.
    """
    classes = spread.shape[1]
    shares = received[:, :classes] @ spread[:classes]
    if singles.numel():
        shares = shares + weighted_sum(spread, singles, received[:, classes:])
    return shares


def propagator(edges: Tensor, index: Tensor, labels: Tensor, mu: float) -> Propagate:
    """Make the function that turns queries' edges into their shares of each label."""
    if int(labels.max()) < MOST_CLASSES_WITH_SINGLES:
        return partial(collect, spread_labels(edges, index, labels, mu))
    return series_propagator(edges, index, mu)


def series_propagator(edges: Tensor, index: Tensor, mu: float) -> Propagate:
    """A `propagator` for prototypes alone, which needs no matrix of classes by classes."""
    loops, weights = normalise(edges, index, degrees(edges))
    kept = (1 - mu * loops)[:, None]
    # The transpose, as bags: for each class, the supports that receive from it.
    targets, order = index.flatten().sort(stable=True)
    starts = torch.searchsorted(targets, torch.arange(len(index), device=index.device))
    senders, weights = order // index.shape[1], mu * weights.flatten()[order]
    steps = _iterations(loops, mu)

    def propagate(received: Tensor, _singles: Tensor) -> Tensor:
        start = received.T.contiguous()
        shares = start / kept
        for _ in range(steps):
            passed = torch.nn.functional.embedding_bag(
                senders, shares, starts, per_sample_weights=weights, mode="sum"
            )
            shares = passed.add_(start).div_(kept)
        return (1 - mu) * shares.T

    return propagate


def dual_gap(edges: Tensor, index: Tensor, labels: Tensor, seen: Tensor, mu: float) -> Tensor:
    """Eq. 12: the labels spread over the edges at seen nodes, less those over the edges at unseen
    nodes. The loss is its sum of squares, over supports and queries. seen is (nodes,).
    """
    at_seen = seen[:, None] | seen[index]
    at_unseen = ~seen[:, None] | ~seen[index]
    one, other = (spread_labels(edges * at, index, labels, mu) for at in (at_seen, at_unseen))
    return one - other
