"""The graph-kernel loss (Eq. 10), through a differentiable Weisfeiler-Lehman kernel."""

import torch
from torch import Tensor
from torch.nn import functional

from tgg.paper.network.edges import dense


def between_classes(log_edges: Tensor, index: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The generated graph with each class's nodes merged, less the edges within a class."""
    within = labels[index] == labels[:, None]
    edges = log_edges.masked_fill(within, -1e4).softmax(dim=1) * ~within
    return functional.one_hot(labels, classes).T.to(edges) @ dense(labels[index], edges, classes)


def weisfeiler_lehman(adjacency: Tensor) -> Tensor:
    """A graph's embedding: every node's soft label after one relabelling, and after two.

    Nodes start with their class as a label, and take the weighted mean of their neighbours'.
    """
    once = functional.normalize(adjacency, p=1, dim=1)
    return torch.cat([once, once @ once]).flatten()


def kernel_loss(generated: Tensor, class_graph: Tensor) -> Tensor:
    """One less the normalised kernel of two (classes, classes) adjacencies."""
    embeddings = weisfeiler_lehman(generated), weisfeiler_lehman(class_graph)
    return 1 - functional.cosine_similarity(*embeddings, dim=0)
