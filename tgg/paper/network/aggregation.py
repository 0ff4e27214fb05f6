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
SINGLES_GATE_SCALE = 0.5


def query_class_weights(cosines: Tensor, index: Tensor, supports: Supports) -> Tensor:
    """Weigh a query's edges to prototypes by the class graph, under the query's posterior.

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

    def instance_terms(self, nodes: Tensor, sources: Tensor) -> tuple[Tensor, Tensor] | None:
        """Each receiver's and each sender's part of the attention between them (Eq. 3-4)."""
        if not self.by_instance:
            return None
        receivers, senders = (self.attend(self.project(side).tanh()) for side in (nodes, sources))
        return receivers[:, :1], senders[:, 1]

    def attention(
        self, terms: tuple[Tensor, Tensor] | None, index: Tensor, weight: Tensor
    ) -> Tensor:
        """(nodes, neighbours): the mean of the heads, each normalised over the edges present."""
        heads = [_instance_logits(*terms, index)] if terms else []
        if self.by_class:
            heads.append(weight * 4 * self.sharpness_gate.exp())
        present = weight > 0
        logits = torch.stack(heads or [torch.zeros_like(weight)]).masked_fill(~present, -1e4)
        return logits.softmax(dim=-1).mean(dim=0) * present

    def forward(
        self, nodes: Tensor, sources: Tensor, supports: Supports, around: Neighbourhood
    ) -> Tensor:
        """Revise nodes, (nodes, width), from the supports' embeddings `sources` (Eq. 2, 7)."""
        terms = self.instance_terms(nodes, sources)
        attention = self.attention(terms, around.by_class, around.class_weight)
        message = weighted_sum(sources, around.by_class, attention)
        if (index := around.singles).numel():
            logits = SINGLES_SHARPNESS * around.single_cosines
            attention = (logits + _instance_logits(*terms, index) if terms else logits).softmax(1)
            if self.revise.residual:
                # Each single support sends the vector from itself to its class's centre, so that
                # a node loses what makes its neighbours unusual.
                gates = SINGLES_GATE_SCALE * around.roles[:, [QUERY, SINGLE]] @ self.singles_gate
                doubt = supports.doubt[supports.labels[index]]
                opened = torch.lerp(gates[:, :1], gates[:, 1:], doubt)
                nodes = nodes + weighted_sum(supports.to_centres, index, attention * opened)
            else:  # As printed, they join the message.
                message = (message + weighted_sum(sources, index, attention)) / 2
        return self.revise(torch.cat([nodes, message], dim=1), nodes, message, around.roles)


def _instance_logits(receivers: Tensor, senders: Tensor, index: Tensor) -> Tensor:
    """The logits of Eq. 5, (nodes, neighbours)."""
    return functional.leaky_relu(receivers + pick(senders, index), 0.2)
