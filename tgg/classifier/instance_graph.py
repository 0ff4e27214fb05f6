"""The generated graph of prototypes, single rows and dummies, for people to look at."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from tgg.base.devices import seeded
from tgg.base.settings import TrainSettings
from tgg.base.vectors import Array
from tgg.classifier.classifier import Classifier
from tgg.network.network import Network
from tgg.network.supports import shots_for

MOST_NODES = 2_000


def instance_graph(classifier: Classifier, names: Sequence[str]) -> nx.DiGraph:
    """An edge runs from a node to each support that it hears.

    Where the network is off, the edges are those that it would start from.
    """
    assert classifier.recipe
    network = classifier.network
    if network is None:
        shots = shots_for(classifier.recipe.train.shots, len(names))
        with seeded(0):
            settings = TrainSettings(shots=shots, aggregation=False, gcn=False)
            network = Network(classifier.known.prototypes.vectors.shape[1], settings)
    generated = classifier.inference_with(network).graph
    labels, index = generated.supports.labels.cpu().numpy(), generated.index.cpu().numpy()
    weights = generated.log_edges.exp().cpu().numpy().astype(np.float64).round(5)
    rows = classifier.singles(network.settings.shots).rows
    graph = nx.DiGraph(written_by="tgg", learned=bool(classifier.network), all_nodes=len(labels))
    for node in _sample(labels, classifier.known.graph.index).tolist():
        label, kind = labels[node], {"kind": "prototype"}
        if node >= len(names):
            row = rows[node - len(names)]
            kind = (
                {"kind": "dummy"} if row < 0 else {"kind": "row", "row": classifier.kept.ids[row]}
            )
        graph.add_node(
            node, **{"class": names[label], "seen": bool(classifier.counts[label])} | kind
        )
    graph.add_weighted_edges_from(
        (node, other, weight)
        for node in list(graph)
        for other, weight in zip(index[node].tolist(), weights[node].tolist(), strict=True)
        if other in graph
    )
    return graph


def _sample(labels: Array, neighbours: Array) -> Array:
    """The nodes of classes that lie together in the class graph, so that edges survive."""
    around = np.column_stack([np.arange(len(neighbours)), neighbours]).ravel()
    turn = np.unique(around, return_index=True)[1]
    return np.sort(np.argsort(turn[labels], kind="stable")[:MOST_NODES])
