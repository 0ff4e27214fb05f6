"""The generated graph of prototypes, single rows and dummies, for people to look at."""

from dataclasses import replace

import networkx as nx
import numpy as np

from tgg.core.base.devices import seeded
from tgg.core.base.settings import TrainSettings
from tgg.core.base.vectors import Array
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import NETWORK
from tgg.heads.classifier.terms.network import Propagation
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.building import build
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.network import Network

MOST_NODES = 2_000


def instance_graph(classifier: Classifier, classes: Neighbours, shots: int) -> nx.DiGraph:
    """An edge runs from a node to each support that it hears.

    With the network off, these are the edges that it would start from on the graph of `classes`.
    """
    names, shown, recipe = classifier.names, classifier, classifier.recipe
    if not classifier.trained:
        with seeded(0):
            settings = TrainSettings(shots=shots, aggregation=False, gcn=False)
            network = Network(classifier.prototypes.shape[1], settings)
        none = replace(classifier.evidence.kept.take(slice(0)), features=classifier.prototypes[:0])
        nothing = (none, np.zeros_like(classifier.prototypes), 1.0, recipe.calibration, None)
        untrained = Trained(network, classifier.projection, names, classes, *nothing)
        shown = build(classifier.evidence, recipe, untrained, classifier.projection)
    term = shown.terms[NETWORK]
    assert isinstance(term, Propagation)
    generated = term.inference.graph
    labels, index = generated.supports.labels.cpu().numpy(), generated.index.cpu().numpy()
    weights = generated.log_edges.exp().cpu().numpy().astype(np.float64).round(5)
    rows, ids = term.singles.rows, classifier.evidence.kept.ids
    graph = nx.DiGraph(written_by="tgg", learned=bool(classifier.trained), all_nodes=len(labels))
    for node in _sample(labels, classes.index).tolist():
        label, kind = labels[node], {"kind": "prototype"}
        if node >= len(names):
            row = rows[node - len(names)]
            kind = {"kind": "dummy"} if row < 0 else {"kind": "row", "row": ids[row]}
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
