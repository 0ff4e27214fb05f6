"""Sparse edges: every node receives from a few supports, and queries send nothing."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Supports:
    """One node a class. `index` and `weight` are its edges in the class graph."""

    features: Tensor  # (classes, width)
    doubt: Tensor  # (classes,)
    traits: Tensor  # (classes, 2)
    index: Tensor  # (classes, neighbours)
    weight: Tensor  # (classes, neighbours), zero where there is no edge


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, with a backward pass that is the same on every run."""
    if values.dim() == 1:
        return functional.embedding(index, values[:, None])[..., 0]
    return functional.embedding(index, values)


def weighted_sum(values: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """For each node, the weighted sum of its neighbours' values: (nodes, width)."""
    return functional.embedding_bag(index, values, per_sample_weights=weight, mode="sum")


def dense(index: Tensor, weight: Tensor, columns: int) -> Tensor:
    return weight.new_zeros(len(index), columns).scatter_add(1, index, weight)


def nearest_supports(features: Tensor, count: int) -> Tensor:
    """Each support's nearest others, found a block at a time."""
    found = []
    with torch.no_grad():
        for start in range(0, len(features), 256):
            cosines = features[start : start + 256] @ features.T
            cosines.diagonal(start).fill_(-torch.inf)
            found.append(cosines.topk(count).indices)
    return torch.cat(found)
