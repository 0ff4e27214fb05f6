"""The class graph (TGG section 3.1.2), kept as each class's nearest neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tgg.core.base.settings import GraphSettings
from tgg.core.base.vectors import Array, blocks, largest, positions

if TYPE_CHECKING:
    import networkx as nx

LEAST_EDGE_WEIGHT = 0.05


@dataclass(frozen=True)
class Neighbours:
    """A graph as two (classes, neighbours) arrays, strongest first. A zero weight is no edge."""

    index: Array
    weight: Array


def build_graph(
    names: Sequence[str], seen: Array, similar: Neighbours, settings: GraphSettings
) -> "nx.DiGraph":
    """Rescale and crop the similarities, and give each class an edge to its neighbours."""
    import networkx as nx  # Here, because a model that only predicts has no use for it.

    weights: Array = similar.weight.astype(np.float64)
    present = weights > 0
    if settings.rescale and present.any():
        low, span = weights[present].min(), np.ptp(weights[present])
        weights = (
            LEAST_EDGE_WEIGHT + (1 - LEAST_EDGE_WEIGHT) * (weights - low) / span
            if span
            else present * 1.0
        )
    graph = nx.DiGraph(kind=settings.kind)
    graph.add_nodes_from((name, {"seen": bool(on)}) for name, on in zip(names, seen, strict=True))
    kept = present & (weights >= settings.threshold) & (settings.threshold < 1)
    graph.add_weighted_edges_from(
        (names[row], names[similar.index[row, column]], round(float(weights[row, column]), 5))
        for row, column in np.argwhere(kept)
    )
    return graph


def neighbours_in(graph: "nx.DiGraph") -> Neighbours:
    number = {name: row for row, name in enumerate(graph)}
    width = max(1, *(degree for _, degree in graph.out_degree))
    index = np.repeat(np.arange(len(graph))[:, None], width, axis=1)
    weight = np.zeros(index.shape, np.float32)
    for name, row in number.items():
        edges = sorted(graph.out_edges(name, data="weight"), key=lambda edge: -edge[2])
        index[row, : len(edges)] = [number[edge[1]] for edge in edges]
        weight[row, : len(edges)] = [edge[2] for edge in edges]
    return Neighbours(index, weight)


def carried_over(graph: Neighbours, places: Array, prototypes: Array) -> Neighbours:
    """The graph for a new list of classes, given each one's place in the old graph.

    A new class, at -1, is joined to its nearest prototypes with each rank's usual weight.
    """
    known, new = subgraph(graph, places), np.flatnonzero(places < 0)
    width = max(1, min(known.index.shape[1], len(places) - 1))
    index, weight = known.index[:, :width], known.weight[:, :width]
    for block in blocks(len(new), len(places)):
        cosines = prototypes[new[block]] @ prototypes.T
        cosines[np.arange(len(cosines)), new[block]] = -np.inf
        index[new[block]] = largest(cosines, width)[0]
    weight[new] = graph.weight.mean(axis=0)[:width]
    return Neighbours(index, weight)


def subgraph(graph: Neighbours, classes: Array) -> Neighbours:
    """The graph among those classes, renumbered. Edges to any other get a weight of zero."""
    index = positions(graph.index[classes].ravel(), classes).reshape(len(classes), -1)
    return Neighbours(index.clip(min=0), graph.weight[classes] * (index >= 0))
