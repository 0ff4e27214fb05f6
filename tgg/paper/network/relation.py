"""The relation kernel, which generates the edges of the instance-level graph (Eq. 8)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tgg.core.base.settings import TrainSettings
from tgg.paper.network.edges import pick

KERNEL_WIDTH = 16
NODES_GATHERED_AT_ONCE = 64  # Their neighbours then stay in the processor's cache.


class RelationKernel(nn.Module):
    """log A = -Phi(|h_v - h_u|) / (2 bandwidth^2).

    By default Phi is (1 - cosine) * exp(0.1 * MLP), with the MLP's last layer starting at zero.
    That MLP only corrects, so it reads a narrow projection of the embeddings, which is far cheaper.
    """

    def __init__(self, embedding: int, settings: TrainSettings) -> None:
        super().__init__()
        self.on_cosine = settings.cosine_kernel or not settings.relation_kernel
        self.temperature = 1 / (2 * settings.bandwidth**2)
        self.mlp = None
        if settings.relation_kernel:
            inputs = KERNEL_WIDTH if self.on_cosine else embedding
            self.narrow = nn.Linear(embedding, inputs, False) if self.on_cosine else nn.Identity()
            last = nn.Linear(KERNEL_WIDTH, 1, bias=False)
            if self.on_cosine:
                nn.init.zeros_(last.weight)
            self.mlp = nn.Sequential(
                nn.Linear(inputs, KERNEL_WIDTH, bias=not settings.batch_norm),
                nn.BatchNorm1d(KERNEL_WIDTH) if settings.batch_norm else nn.Identity(),
                nn.ReLU(),
                last,
            )

    def forward(self, nodes: Tensor, sources: Tensor, index: Tensor) -> Tensor:
        """Log edge weights, (nodes, neighbours), for embeddings of unit length."""
        if self.mlp is None:
            return self.temperature * (_cosines(nodes, sources, index) - 1)
        gaps = (self.narrow(nodes)[:, None] - pick(self.narrow(sources), index)).abs()
        learned = self.mlp(gaps.flatten(0, 1)).view_as(index)
        if not self.on_cosine:
            return -self.temperature * functional.softplus(learned)
        return self.temperature * (_cosines(nodes, sources, index) - 1) * (0.1 * learned).exp()


def _cosines(nodes: Tensor, sources: Tensor, index: Tensor) -> Tensor:
    if len(sources) <= 64 * index.shape[1]:  # One product is then quicker than gathering.
        return (nodes @ sources.T).gather(1, index)
    size = len(nodes) if nodes.requires_grad else NODES_GATHERED_AT_ONCE
    parts = zip(nodes.split(size), index.split(size), strict=True)
    return torch.cat([(part[:, None] @ pick(sources, at).mT)[:, 0] for part, at in parts])
