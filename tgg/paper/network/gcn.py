"""Graph convolution over the generated graph (Eq. 9)."""

from torch import Tensor, nn

from tgg.core.base.settings import TrainSettings
from tgg.paper.network.edges import pick, weighted_sum
from tgg.paper.network.revision import Revision


def degrees(edges: Tensor) -> Tensor:
    """The row sums of A + I."""
    return 1 + edges.sum(dim=1)


def normalise(edges: Tensor, index: Tensor, source_degrees: Tensor) -> tuple[Tensor, Tensor]:
    """D^-1/2 (A + I) D^-1/2, as the weight of each node's self-loop and those of its edges."""
    degree = degrees(edges)
    return 1 / degree, edges * (degree[:, None] * pick(source_degrees, index)).rsqrt()


class Convolution(nn.Module):
    def __init__(self, embedding: int, width: int, settings: TrainSettings) -> None:
        super().__init__()
        self.revise = Revision(embedding, embedding, width, settings)

    def forward(
        self,
        nodes: Tensor,
        sources: Tensor,
        index: Tensor,
        adjacency: tuple[Tensor, Tensor],
        roles: Tensor,
    ) -> Tensor:
        loops, weights = adjacency
        message = weighted_sum(sources, index, weights)
        return self.revise(message.addcmul(loops[:, None], nodes), nodes, message, roles)
