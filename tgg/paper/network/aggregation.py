"""One hop of the aggregate network, with class-level and instance-level attention (Eq. 1-7)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tgg.core.base.settings import TrainSettings
from tgg.paper.network.edges import Neighbourhood, Supports, dense, pick, weighted_sum
from tgg.paper.network.revision import QUERY, SINGLE, Revision

ATTENTION_WIDTH = 16
POSTERIOR_SHARPNESS = 10.0
SINGLES_SHARPNESS = 20.0
SINGLES_PACE = 0.5


def query_class_weights(cosines: Tensor, index: Tensor, supports: Supports) -> Tensor:
    """A query has no class, so it takes the class graph's weights under its posterior.

    cosines and index are (queries, neighbours), as is the result.
    """
    posterior = (POSTERIOR_SHARPNESS * cosines).softmax(dim=1)
    reached = (posterior[..., None] * supports.weight[index]).flatten(1)
    spread = dense(supports.index[index].flatten(1), reached, supports.classes)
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
        if settings.shots and settings.residual:
            # For a query and for a single support, from a real row and from a dummy.
            self.singles_gate = nn.Parameter(torch.zeros(2, 2))
        self.revise = Revision(2 * embedding, embedding, width, settings)

    def attention(self, nodes: Tensor, sources: Tensor, index: Tensor, weight: Tensor) -> Tensor:
        """(nodes, neighbours): the mean of the heads, each normalised over the edges present."""
        heads = []
        if self.by_instance:
            heads.append(self._instance_logits(nodes, sources, index))
        if self.by_class:
            heads.append(weight * 4 * self.sharpness_gate.exp())
        present = weight > 0
        logits = torch.stack(heads or [torch.zeros_like(weight)]).masked_fill(~present, -1e4)
        return logits.softmax(dim=-1).mean(dim=0) * present

    def forward(
        self, nodes: Tensor, sources: Tensor, supports: Supports, around: Neighbourhood
    ) -> Tensor:
        """nodes is (nodes, width), and sources the supports' embeddings (Eq. 2, 7)."""
        index, classes = around.by_class, supports.classes
        attention = self.attention(nodes, sources[:classes], index, around.class_weight)
        message = weighted_sum(sources[:classes], index, attention)
        if around.singles.numel():
            nodes, message = self._hear_singles(nodes, sources, supports, around, message)
        return self.revise(torch.cat([nodes, message], dim=1), nodes, message, around.roles)

    def _hear_singles(
        self,
        nodes: Tensor,
        sources: Tensor,
        supports: Supports,
        around: Neighbourhood,
        message: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """As printed, single supports join the message. As a correction, each sends the way from
        itself to its class's centre, so that a node loses what makes its neighbours unusual.
        """
        index = around.singles
        logits = SINGLES_SHARPNESS * around.single_cosines
        if self.by_instance:
            logits = logits + self._instance_logits(nodes, sources, index)
        attention = logits.softmax(dim=1)
        if not self.revise.residual:
            return nodes, (message + weighted_sum(sources, index, attention)) / 2
        gates = SINGLES_PACE * around.roles[:, [QUERY, SINGLE]] @ self.singles_gate
        opened = torch.lerp(gates[:, :1], gates[:, 1:], supports.doubt[supports.labels[index]])
        return nodes + weighted_sum(supports.ways, index, attention * opened), message

    def _instance_logits(self, nodes: Tensor, sources: Tensor, index: Tensor) -> Tensor:
        """Eq. 3-5"""
        own = self.attend(self.project(nodes).tanh())[:, :1]
        theirs = self.attend(self.project(sources).tanh())[:, 1]
        return functional.leaky_relu(own + pick(theirs, index), 0.2)
