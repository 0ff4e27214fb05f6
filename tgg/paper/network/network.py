"""The TGG network: aggregate, generate a graph, convolve, and propagate labels (Eq. 1-13)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tgg.core.base.devices import choose_device
from tgg.core.base.settings import TrainSettings
from tgg.core.base.vectors import Array
from tgg.paper.network.aggregation import Hop
from tgg.paper.network.edges import Neighbourhood, Supports, pick
from tgg.paper.network.gcn import Convolution, degrees, normalise
from tgg.paper.network.neighbours import around_queries, around_supports
from tgg.paper.network.propagation import Propagate, propagator
from tgg.paper.network.relation import RelationKernel

# Edges that carry messages are softer than those that decide a query's class, by this power.
MESSAGE_EDGE_POWER = 0.5
HUB_SHARPNESS = 10.0
HUB_GAIN_SCALE = 0.05
# A query's log edge to a single support starts this far below one to a prototype as near.
SINGLE_EDGE_PENALTY = 4.0


@dataclass(frozen=True)
class Generated:
    """The generated graph among the supports, and what a query needs from it."""

    supports: Supports
    sent: list[Tensor]  # What the supports send at each layer. It depends on no query.
    index: Tensor
    log_edges: Tensor
    bias: Tensor
    gain: Tensor
    propagate: Propagate


@dataclass(frozen=True)
class Connected:
    """Queries' log edges: to every prototype, then to the single supports `singles`."""

    log_edges: Tensor
    singles: Tensor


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
        if settings.shots and settings.residual:
            self.single_edge_gate = nn.Parameter(torch.zeros(2))  # To a real row, and to a dummy.

    @property
    def sharpness(self) -> float:
        """What the logits gain for each unit of cosine."""
        return self.kernel.temperature * float(self.temperature_gate[0].detach().exp())

    def forward(self, supports: Supports, queries: Tensor) -> tuple[Generated, Connected]:
        """Run an episode, with supports and queries under one batch norm."""
        count, most = len(supports.features), self.settings.neighbours
        asking = around_queries(supports, queries, most)
        around = around_supports(supports, most).joined(asking)
        nodes, log_edges, sent = self._embed(
            supports, torch.cat([supports.features, queries]), around
        )
        graph = self._generate(supports, sent, around.nearest[:count], log_edges[:count])
        return graph, self._connect(graph, nodes[count:], asking, log_edges[count:])

    def generate(self, supports: Supports) -> Generated:
        """The supports' half of `forward`, to be reused for any number of queries."""
        around = around_supports(supports, self.settings.neighbours)
        _, log_edges, sent = self._embed(supports, supports.features, around)
        return self._generate(supports, sent, around.nearest, log_edges)

    def connect(self, graph: Generated, queries: Tensor) -> Connected:
        """The queries' half of `forward`."""
        around = around_queries(graph.supports, queries, self.settings.neighbours)
        nodes, log_edges, _ = self._embed(graph.supports, queries, around, graph.sent)
        return self._connect(graph, nodes, around, log_edges)

    def classify(self, graph: Generated, connected: Connected) -> Tensor:
        """Eq. 11 and 13: logits, (queries, classes)."""
        log_edges = connected.log_edges
        received = (log_edges - log_edges.amax(dim=1, keepdim=True).detach()).clamp(min=-60)
        shares = graph.propagate(received.softmax(dim=1), connected.singles)
        if not self.settings.log_scores:
            return shares + graph.bias
        return shares.clamp(min=1e-30).log() + graph.bias

    def _embed(
        self, supports: Supports, nodes: Tensor, around: Neighbourhood, known: Sequence[Tensor] = ()
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Return the revised nodes, their log edges, and what the supports sent at each layer.

        The nodes start with the supports, unless what those send is already `known`.
        """
        sent: list[Tensor] = []
        index = around.nearest

        def sources(values: Tensor) -> Tensor:
            sent.append(known[len(sent)] if known else values[: len(supports.features)])
            return sent[-1]

        for hop in self.hops:
            nodes = hop(nodes, sources(nodes), supports, around)
        if self.convolutions:
            edges = (MESSAGE_EDGE_POWER * self.first_kernel(nodes, sources(nodes), index)).exp()
            adjacency = normalise(edges, index, sources(degrees(edges)))
            for convolution in self.convolutions:
                nodes = convolution(nodes, sources(nodes), index, adjacency, around.roles)
        return nodes, self.kernel(nodes, sources(nodes), index), sent

    def _generate(
        self, supports: Supports, sent: list[Tensor], index: Tensor, log_edges: Tensor
    ) -> Generated:
        among_prototypes = min(self.settings.neighbours, supports.classes - 1)
        bias, gain = self._correct_hubs(supports, log_edges[: supports.classes, :among_prototypes])
        log_edges = MESSAGE_EDGE_POWER * self.temperature_gate[1].exp() * log_edges
        propagate = propagator(log_edges.exp(), index, supports.labels, self.settings.mu)
        return Generated(supports, sent, index, log_edges, bias, gain, propagate)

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
        return bias, (HUB_GAIN_SCALE * log_gain).exp()

    def _connect(
        self, graph: Generated, nodes: Tensor, around: Neighbourhood, log_edges: Tensor
    ) -> Connected:
        supports, temperature = graph.supports, self.kernel.temperature
        sources = graph.sent[-1][: supports.classes]
        near, single = log_edges.split([around.prototypes.shape[1], around.singles.shape[1]], dim=1)
        owners = supports.labels[around.singles]
        if self.kernel.on_cosine:
            # Beyond a query's nearest prototypes the kernel is its plain cosine term.
            plain = temperature * (nodes @ sources.T - 1)
            every = (plain.scatter(1, around.prototypes, near) + temperature) * graph.gain
            single = (single + temperature) * pick(graph.gain, owners)
        else:
            everyone = torch.arange(len(sources), device=nodes.device)
            parts = nodes.split(len(nodes) if self.training else max(1, 16_384 // len(sources)))
            every = torch.cat(
                [self.kernel(part, sources, everyone.expand(len(part), -1)) for part in parts]
            )
        if self.settings.shots and self.settings.residual:
            opened = torch.lerp(
                self.single_edge_gate[0], self.single_edge_gate[1], supports.doubt[owners]
            )
            single = single + SINGLE_EDGE_PENALTY * (opened - 1)
        log_edges = self.temperature_gate[0].exp() * torch.cat([every, single], dim=1)
        return Connected(log_edges, around.singles)


def stored_network(
    width: int, options: Any, arrays: Mapping[str, Array], prefix: str, device: str
) -> Network:
    """Rebuild a network from its `train` params and the arrays whose keys start with `prefix`."""
    with torch.random.fork_rng(devices=[]):
        network = Network(width, TrainSettings(**options))
    network.load_state_dict(
        {key: torch.tensor(arrays[prefix + key]) for key in network.state_dict()}
    )
    return network.to(choose_device(device)).eval()
