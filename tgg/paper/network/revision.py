"""How a layer changes a node's embedding: as a gated correction, or outright as printed."""

import torch
from torch import Tensor, nn

from tgg.core.base.settings import TrainSettings

# A node's roles. DOUBT is a prototype's, and a network with no single supports lacks the last.
QUERY, PROTOTYPE, DOUBT, SINGLE = range(4)
# Messages blur or sharpen every class at once, and overfit if their gates move as fast as others.
MESSAGE_GATE_SCALE = 0.03


class Revision(nn.Module):
    """ReLU(batch norm(W x)), as in TGG Eq. 2, 7 and 9.

    As a residual it is added to the embedding, with a share of the neighbours' message, both
    behind gates that start at zero.
    """

    def __init__(self, inputs: int, embedding: int, width: int, settings: TrainSettings) -> None:
        super().__init__()
        residual, batch_norm = settings.residual, settings.batch_norm
        self.residual = residual
        self.outputs = embedding if residual else width
        self.linear = nn.Linear(inputs, width, bias=not batch_norm)
        self.norm = nn.BatchNorm1d(width) if batch_norm else nn.Identity()
        if residual:
            self.back = nn.Linear(width, embedding, bias=False)
            self.opening = nn.Parameter(torch.zeros(()))
            self.message_gate = nn.Parameter(torch.zeros(SINGLE + bool(settings.shots)))

    def forward(self, inputs: Tensor, nodes: Tensor, message: Tensor, roles: Tensor) -> Tensor:
        update = self.norm(self.linear(inputs)).relu()
        if self.residual:
            update = update * (self.opening / self.outputs**0.5)
            opened = MESSAGE_GATE_SCALE * roles[:, : len(self.message_gate)] @ self.message_gate
            update = nodes.addmm(update, self.back.weight.T).addcmul(opened[:, None], message)
        # Unit length, with a far cheaper backward pass than that of torch's normalize.
        return update * torch.linalg.vecdot(update, update).clamp(min=1e-24).rsqrt()[:, None]
