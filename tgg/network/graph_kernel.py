"""The graph-kernel loss (Eq. 10), through a differentiable Weisfeiler-Lehman kernel."""

import torch
from torch import Tensor
from torch.nn import functional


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
