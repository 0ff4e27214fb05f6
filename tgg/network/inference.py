"""A trained network as a scorer of rows."""

import torch

from tgg.base.vectors import Array
from tgg.graph.class_graph import Neighbours
from tgg.network.episodes import as_supports
from tgg.network.network import Network
from tgg.protocol.scores import Scorer
from tgg.space.prototypes import Prototypes


def network_scorer(network: Network, prototypes: Prototypes, graph: Neighbours) -> Scorer:
    """Batch norm is frozen, so a row's scores do not depend on the rows beside it."""
    device = network.temperature_gate.device
    with torch.inference_mode():
        generated = network.eval().generate(as_supports(prototypes, graph, device))

    @torch.inference_mode()
    def score(rows: Array) -> Array:
        parts = torch.tensor(rows, device=device).split(512)  # Small enough to stay in cache.
        logits = [network.classify(generated, network.connect(generated, part)) for part in parts]
        return torch.cat(logits).cpu().numpy()

    return score
