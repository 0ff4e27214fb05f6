"""The TGG network: aggregate, generate a graph, convolve, and propagate labels (Eq. 1-13)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from tgg.base.settings import TrainSettings
from tgg.network.aggregation import Hop, query_class_weights
from tgg.network.edges import Supports, nearest_supports
from tgg.network.gcn import Convolution, degrees, normalise
from tgg.network.propagation import propagator
from tgg.network.relation import RelationKernel

# Edges that carry messages are this much softer than those that decide a query's class.
SOFTER = 0.5
HUB_SHARPNESS = 10.0
GAIN_PACE = 0.05


@dataclass
class Memory:
    """What the supports send at each layer. It does not depend on any query."""

    sent: list[Tensor] = field(default_factory=list)
    replay: bool = False

    def supports_of(self, layer: int, values: Tensor, classes: int) -> Tensor:
        if not self.replay:
            self.sent.append(values[:classes])
        return self.sent[layer]


@dataclass(frozen=True)
class Generated:
    """The generated graph among the supports, and what a query needs from it."""

    supports: Supports
    memory: Memory
    index: Tensor
    log_edges: Tensor
    bias: Tensor
    gain: Tensor
    propagate: Callable[[Tensor], Tensor]


class Network(nn.Module):
    def __init__(self, width: int, settings: TrainSettings) -> None:
        super().__init__()
        self.settings = settings
        self.hops, self.convolutions = nn.ModuleList(), nn.ModuleList()
        for hop_width in settings.widths if settings.aggregation else []:
            self.hops.append(hop := Hop(width, hop_width, settings))
            width = hop.revise.outputs
        if settings.gcn:
            self.first_kernel = RelationKernel(width, settings)
        for layer_width in settings.gcn_widths if settings.gcn else []:
            self.convolutions.append(layer := Convolution(width, layer_width, settings))
            width = layer.revise.outputs
        self.kernel = RelationKernel(width, settings)
        # For queries, for supports, and for the loss among unseen classes.
        self.temperature_gate = nn.Parameter(torch.zeros(3))
        if settings.hubs:
            self.hub_gate = nn.Parameter(torch.zeros(4, 2))

    def forward(self, supports: Supports, queries: Tensor) -> tuple[Generated, Tensor]:
        """An episode, with supports and queries under one batch norm.

        Returns the supports' graph, and the queries' log edges: (queries, classes).
        """
        classes, memory = len(supports.features), Memory()
        parts = zip(
            self._support_nodes(supports), self._query_nodes(supports, queries), strict=True
        )
        nodes, index, log_edges = self._embed(memory, classes, *map(torch.cat, parts))
        graph = self._generate(supports, memory, index[:classes], log_edges[:classes])
        return graph, self._query_edges(
            graph, nodes[classes:], index[classes:], log_edges[classes:]
        )

    def generate(self, supports: Supports) -> Generated:
        """The supports' half of `forward`, to be reused for any number of queries."""
        memory = Memory()
        _, index, log_edges = self._embed(
            memory, len(supports.features), *self._support_nodes(supports)
        )
        return self._generate(supports, memory, index, log_edges)

    def connect(self, graph: Generated, queries: Tensor) -> Tensor:
        """The queries' half of `forward`."""
        nodes = self._query_nodes(graph.supports, queries)
        return self._query_edges(graph, *self._embed(graph.memory, 0, *nodes))

    def classify(self, graph: Generated, log_edges: Tensor) -> Tensor:
        """Eq. 11 and 13: logits from queries' log edges, both (queries, classes)."""
        received = (log_edges - log_edges.amax(dim=1, keepdim=True).detach()).clamp(min=-60)
        shares = graph.propagate(received.softmax(dim=1))
        if not self.settings.log_scores:
            return shares + graph.bias
        return shares.clamp(min=1e-30).log() + graph.bias

    def _count(self, supports: Supports) -> int:
        return min(self.settings.neighbours, len(supports.features) - 1)

    def _support_nodes(self, supports: Supports) -> list[Tensor]:
        count, doubt = self._count(supports), supports.doubt
        padding = (0, count - supports.index.shape[1])
        return [
            supports.features,
            torch.stack([torch.zeros_like(doubt), torch.ones_like(doubt), doubt], dim=1),
            nn.functional.pad(supports.index, padding),
            nn.functional.pad(supports.weight, padding),
            nearest_supports(supports.features, count),
        ]

    def _query_nodes(self, supports: Supports, queries: Tensor) -> list[Tensor]:
        cosines, index = (queries @ supports.features.T).topk(self._count(supports))
        roles = queries.new_tensor([1, 0, 0]).expand(len(queries), -1)
        return [queries, roles, index, query_class_weights(cosines, index, supports), index]

    def _embed(
        self,
        memory: Memory,
        classes: int,
        nodes: Tensor,
        roles: Tensor,
        class_index: Tensor,
        class_weight: Tensor,
        index: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Revise the nodes. The first `classes` are the supports, unless `memory` replays them."""
        layers = iter(range(len(self.hops) + len(self.convolutions) + 3))

        def sent(values: Tensor) -> Tensor:
            return memory.supports_of(next(layers), values, classes)

        for hop in self.hops:
            nodes = hop(nodes, sent(nodes), class_index, class_weight, roles)
        if self.convolutions:
            edges = (SOFTER * self.first_kernel(nodes, sent(nodes), index)).exp()
            adjacency = normalise(edges, index, sent(degrees(edges)))
            for convolution in self.convolutions:
                nodes = convolution(nodes, sent(nodes), index, adjacency, roles)
        return nodes, index, self.kernel(nodes, sent(nodes), index)

    def _generate(
        self, supports: Supports, memory: Memory, index: Tensor, log_edges: Tensor
    ) -> Generated:
        bias, gain = self._correct_hubs(supports, log_edges)
        log_edges = SOFTER * self.temperature_gate[1].exp() * log_edges
        propagate = propagator(log_edges.exp(), index, self.settings.mu)
        return Generated(
            supports, Memory(memory.sent, True), index, log_edges, bias, gain, propagate
        )

    def _correct_hubs(self, supports: Supports, log_edges: Tensor) -> tuple[Tensor, Tensor]:
        """A bias for each anchor's logit, and a factor for its cosine.

        An anchor in a crowded part of the graph is a hub: it draws other classes' rows.
        """
        doubt = supports.doubt[:, None]
        if not self.settings.hubs:
            return torch.zeros_like(supports.doubt), torch.ones_like(supports.doubt)
        closeness = HUB_SHARPNESS / self.kernel.temperature * log_edges.detach()
        crowding = closeness.logsumexp(dim=1, keepdim=True)
        # The factors of 4 let all four gates reach their values at one learning rate.
        traits = [torch.full_like(doubt, 4), crowding - crowding.mean(), 4 * supports.traits]
        bias, log_gain = (doubt * torch.cat(traits, dim=1) @ self.hub_gate).T
        return bias, (GAIN_PACE * log_gain).exp()

    def _query_edges(
        self, graph: Generated, nodes: Tensor, index: Tensor, log_edges: Tensor
    ) -> Tensor:
        sources = graph.memory.sent[-1]
        if self.kernel.on_cosine:
            # Beyond a query's nearest supports the kernel is its plain cosine term.
            plain = self.kernel.temperature * (nodes @ sources.T - 1)
            log_edges = plain.scatter(1, index, log_edges)
            log_edges = (log_edges + self.kernel.temperature) * graph.gain
        else:
            everyone = torch.arange(len(sources), device=nodes.device)
            parts = nodes.split(len(nodes) if self.training else max(1, 16_384 // len(sources)))
            log_edges = torch.cat(
                [self.kernel(part, sources, everyone.expand(len(part), -1)) for part in parts]
            )
        return self.temperature_gate[0].exp() * log_edges
