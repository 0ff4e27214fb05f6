"""What the TGG network changes in the terms before it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tgg.core.base.vectors import Array
from tgg.core.space.prototypes import Prototypes
from tgg.heads.classifier.terms.basis import COSINE, Basis, Queries
from tgg.heads.classifier.trained import turned
from tgg.paper.graph.class_graph import Neighbours, carried_over
from tgg.paper.network.supports import Singles, choose_singles, shots_for

if TYPE_CHECKING:
    from tgg.paper.network.inference import Inference
    from tgg.paper.network.network import Network


@dataclass(frozen=True)
class Propagation:
    """The network with its supports. Those lie on its own axes, to which `turn` rotates a query."""

    network: "Network"
    turn: Array
    prototypes: Prototypes
    singles: Singles
    graph: Neighbours
    radius: float

    @classmethod
    def fit(cls, basis: Basis) -> "Propagation | None":
        if not (trained := basis.trained):
            return None
        shots = shots_for(trained.network.settings.shots, len(basis.places))
        prototypes, singles = basis.prototypes, choose_singles(basis.rows, basis.dummies, shots)
        return cls(
            trained.network,
            basis.turn,
            replace(prototypes, vectors=turned(prototypes.vectors, basis.turn)),
            replace(singles, features=turned(singles.features, basis.turn)),
            carried_over(trained.graph, basis.places, prototypes.vectors),
            basis.space.geometry.radius,
        )

    @cached_property
    def inference(self) -> "Inference":
        from tgg.paper.network.inference import Inference, as_supports  # They need torch.

        device = self.network.temperature_gate.device
        supports = as_supports(self.prototypes, self.singles, self.graph, self.radius, device)
        return Inference(self.network, supports)

    def __call__(self, queries: Queries) -> Array:
        plain, rows = queries.total, turned(queries.rows, self.turn)
        scores = self.inference(rows, plain - queries.parts[COSINE]) / self.inference.sharpness
        # The network's logits have no level of their own.
        return scores - plain + (plain.max(axis=1) - scores.max(axis=1))[:, None]
