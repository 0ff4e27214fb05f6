"""A trained network as a scorer of rows."""

import torch

from tgg.base.vectors import Array
from tgg.network.edges import Supports
from tgg.network.network import Network

QUERIES_AT_ONCE = 1_024  # Few enough to stay in the processor's cache.


class Inference:
    """Batch norm is frozen, so a row's scores do not depend on the rows beside it."""

    @torch.inference_mode()
    def __init__(self, network: Network, supports: Supports) -> None:
        self.network, self.graph = network, network.eval().generate(supports)
        self.device = supports.features.device

    @torch.inference_mode()
    def __call__(self, rows: Array, lifts: Array | None = None) -> Array:
        """Logits for projected rows. `lifts` is added to their cosines with each class's nodes."""
        network, graph, logits = self.network, self.graph, []
        for start in range(0, len(rows), QUERIES_AT_ONCE):
            part = slice(start, start + QUERIES_AT_ONCE)
            connected = network.connect(graph, torch.tensor(rows[part], device=self.device))
            if lifts is not None:
                lift = network.sharpness * torch.tensor(lifts[part], device=self.device)
                at_singles = lift.gather(1, graph.supports.labels[connected.singles])
                connected.log_edges.add_(torch.cat([lift, at_singles], dim=1))
            logits.append(network.classify(graph, connected))
        return torch.cat(logits).cpu().numpy()
