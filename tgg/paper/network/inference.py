"""A trained network as a scorer of rows."""

import numpy as np
import torch
from torch import Tensor

from tgg.core.base.vectors import Array
from tgg.core.space.prototypes import Prototypes
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.edges import Supports
from tgg.paper.network.network import Network
from tgg.paper.network.supports import Singles

QUERIES_AT_ONCE = 1_024  # Few enough to stay in the processor's cache.


class Inference:
    """Scores rows with batch norm frozen, so that none depends on the rows beside it."""

    @torch.no_grad()
    def __init__(self, network: Network, supports: Supports) -> None:
        self.network, self.graph = network, network.eval().generate(supports)
        self.device, self.sharpness = supports.features.device, network.sharpness

    @torch.inference_mode()
    def __call__(self, rows: Array, lifts: Array | None = None) -> Array:
        """Logits for projected rows. `lifts` is added to their cosines with each class's nodes."""
        logits = []
        for start in range(0, len(rows), QUERIES_AT_ONCE):
            block = slice(start, start + QUERIES_AT_ONCE)
            given = (array[block] for array in (rows, lifts) if array is not None)
            tensors = (torch.tensor(a, dtype=torch.float32, device=self.device) for a in given)
            logits.append(self.logits(*tensors))
        return torch.cat(logits).cpu().numpy()

    def logits(self, rows: Tensor, lifts: Tensor | None = None) -> Tensor:
        connected = self.network.connect(self.graph, rows)
        if lifts is not None:
            lift = self.sharpness * lifts
            at_singles = lift.gather(1, self.graph.supports.labels[connected.singles])
            connected.log_edges.add_(torch.cat([lift, at_singles], dim=1))
        return self.network.classify(self.graph, connected)


def as_supports(
    prototypes: Prototypes, singles: Singles, graph: Neighbours, radius: float, device: torch.device
) -> Supports:
    def tensor(array: Array) -> torch.Tensor:
        return torch.tensor(array, device=device)

    return Supports(
        tensor(np.concatenate([prototypes.vectors, singles.features], dtype=np.float32)),
        tensor(np.concatenate([np.arange(len(prototypes.doubt)), singles.labels])),
        tensor(prototypes.doubt),
        tensor(prototypes.traits),
        tensor(graph.index),
        tensor(graph.weight),
        radius,
    )
