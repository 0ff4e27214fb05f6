"""One hop of the aggregate network, with class-level and instance-level attention (Eq. 1-7)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tgg.base.settings import TrainSettings
from tgg.network.edges import Supports, dense, pick, weighted_sum
from tgg.network.revision import Revision

ATTENTION_WIDTH = 16
POSTERIOR_SHARPNESS = 10.0


def query_class_weights(cosines: Tensor, index: Tensor, supports: Supports) -> Tensor:
    """A query has no class, so it takes the class graph's weights under its posterior.

    cosines and index are (queries, neighbours), as is the result.
    """
    posterior = (POSTERIOR_SHARPNESS * cosines).softmax(dim=1)
    reached = (posterior[..., None] * supports.weight[index]).flatten(1)
    spread = dense(supports.index[index].flatten(1), reached, len(supports.features))
    return posterior + spread.gather(1, index)


class Hop(nn.Module):
    def __init__(self, embedding: int, width: int, settings: TrainSettings) -> None:
        super().__init__()
        self.by_class, self.by_instance = settings.class_attention, settings.instance_attention
        if self.by_instance:
            self.project = nn.Linear(embedding, ATTENTION_WIDTH, bias=False)
            self.attend = nn.Linear(ATTENTION_WIDTH, 2, bias=False)
        if self.by_class:
            self.sharpness_gate = nn.Parameter(torch.zeros(()))
        self.revise = Revision(
            2 * embedding, embedding, width, settings.residual, settings.batch_norm
        )

    def attention(self, nodes: Tensor, sources: Tensor, index: Tensor, weight: Tensor) -> Tensor:
        """(nodes, neighbours): the mean of the heads, each normalised over the edges present."""
        heads = []
        if self.by_instance:  # Eq. 3-5
            own = self.attend(self.project(nodes).tanh())[:, :1]
            theirs = self.attend(self.project(sources).tanh())[:, 1]
            heads.append(functional.leaky_relu(own + pick(theirs, index), 0.2))
        if self.by_class:
            heads.append(weight * 4 * self.sharpness_gate.exp())
        present = weight > 0
        logits = torch.stack(heads or [torch.zeros_like(weight)]).masked_fill(~present, -1e4)
        return logits.softmax(dim=-1).mean(dim=0) * present

    def forward(
        self, nodes: Tensor, sources: Tensor, index: Tensor, weight: Tensor, roles: Tensor
    ) -> Tensor:
        """nodes is (nodes, width). index and weight are (nodes, neighbours), into sources."""
        message = weighted_sum(sources, index, self.attention(nodes, sources, index, weight))
        return self.revise(torch.cat([nodes, message], dim=1), nodes, message, roles)  # Eq. 2, 7
