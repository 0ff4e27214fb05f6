"""Sparse edges: every node receives from a few supports, and queries send nothing."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Supports:
    """The labelled nodes: a prototype for each class, then single rows and dummies.

    `index` and `weight` are the class graph. `radius` is the usual length of a class's mean.
    """

    features: Tensor  # (nodes, width)
    labels: Tensor  # (nodes,)
    doubt: Tensor  # (classes,)
    traits: Tensor  # (classes, 2)
    index: Tensor  # (classes, neighbours)
    weight: Tensor  # (classes, neighbours), zero where there is no edge
    radius: float

    @property
    def classes(self) -> int:
        return len(self.doubt)

    @cached_property
    def to_centres(self) -> Tensor:
        """The vector from each node to its class's centre."""
        return self.radius * self.features[self.labels] - self.features


@dataclass(frozen=True)
class Neighbourhood:
    """The supports from which each node receives. Every index is into the supports."""

    roles: Tensor  # (nodes, roles)
    by_class: Tensor  # prototypes, along the class graph
    class_weight: Tensor
    prototypes: Tensor  # the nearest prototypes
    singles: Tensor  # the nearest single rows and dummies
    single_cosines: Tensor

    @property
    def nearest(self) -> Tensor:
        return torch.cat([self.prototypes, self.singles], dim=1)

    def joined(self, other: "Neighbourhood") -> "Neighbourhood":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Neighbourhood(*map(torch.cat, pairs))


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, with a backward pass that is the same on every run."""
    if values.requires_grad and values.is_cpu:  # Quicker, but not repeatable on a GPU.
        return values.index_select(0, index.flatten()).unflatten(0, index.shape)
    if values.dim() == 1:
        return functional.embedding(index, values[:, None])[..., 0]
    return functional.embedding(index, values)


def weighted_sum(values: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """For each node, the weighted sum of its neighbours' values: (nodes, width)."""
    return functional.embedding_bag(index, values, per_sample_weights=weight, mode="sum")


def dense(index: Tensor, weight: Tensor, columns: int) -> Tensor:
    """Sparse edges as a matrix, (nodes, columns)."""
    return weight.new_zeros(len(index), columns).scatter_add(1, index, weight)
