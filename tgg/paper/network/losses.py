"""The terms of Eq. 15. Like a user's, each takes an episode and the network's outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from tgg.core.base.errors import TggError
from tgg.core.base.settings import LossSettings, Settings
from tgg.core.base.user_code import UserCode, short_path
from tgg.paper.network.edges import dense
from tgg.paper.network.episodes import Episode
from tgg.paper.network.graph_kernel import between_classes, kernel_loss
from tgg.paper.network.network import Connected, Generated, Network
from tgg.paper.network.propagation import collect, dual_gap

# With it, `lambda1` is near its best at 0.5, on the validation folds of CUB and digits.
DUAL_SCALE = 400


@dataclass(frozen=True)
class Outputs:
    """`logits` is (queries, classes). `graph` is the generated graph among the supports, and
    `connected` has the queries' edges to those.
    """

    logits: Tensor
    graph: Generated
    connected: Connected
    network: Network


Loss = Callable[[Episode, Outputs], Tensor]


def classification(episode: Episode, outputs: Outputs) -> Tensor:
    """Eq. 14, as a mean over the queries."""
    options, seen, labels = outputs.network.settings, episode.seen, episode.labels
    loss = classification_loss(outputs.logits, labels, options.loss_power)
    if options.anchor_errors:
        # Unseen queries are also asked among unseen classes only, as zero-shot scoring does.
        asked, sharpening = ~seen[labels], outputs.network.temperature_gate[2].exp()
        among_unseen = (sharpening * outputs.logits[asked]).masked_fill(seen, -1e4)
        loss = loss + classification_loss(among_unseen, labels[asked], options.loss_power)
    return loss / len(labels)


def classification_loss(logits: Tensor, labels: Tensor, power: float) -> Tensor:
    """The sum of (1 - P^power) / power: cross-entropy at 0, and Eq. 14 as printed at 1.

    A power above zero bounds the loss, so that a few hopeless anchors do not steer training.
    """
    surprise = functional.cross_entropy(logits, labels, reduction="none")
    return (-(-power * surprise).expm1() / power if power else surprise).sum()


def dual(episode: Episode, outputs: Outputs) -> Tensor:
    """Eq. 12, as a mean over the nodes, so that it does not grow with the episode."""
    graph, connected, owners = outputs.graph, outputs.connected, episode.supports.labels
    mu = outputs.network.settings.mu
    gap = dual_gap(graph.log_edges.exp(), graph.index, owners, episode.seen[owners], mu)
    at_queries = collect(gap, connected.log_edges.softmax(dim=1), connected.singles)
    return DUAL_SCALE * torch.cat([gap, at_queries]).square().sum(dim=1).mean()


def kernel(episode: Episode, outputs: Outputs) -> Tensor:
    """Eq. 10, between the generated graph and the class graph."""
    supports, graph = episode.supports, outputs.graph
    generated = between_classes(graph.log_edges, graph.index, supports.labels, supports.classes)
    given = dense(supports.index, supports.weight, supports.classes)
    return kernel_loss(generated, given)


def weighted_losses(settings: Settings) -> dict[str, tuple[Loss, float]]:
    """The paper's losses, and then the user's."""
    found: dict[str, tuple[Loss, float]] = {
        "classification": (classification, 1),
        "dual": (dual, settings.lambda1),
        "kernel": (kernel, settings.lambda2),
    }
    for name, given in settings.train.losses.items():
        found[name] = partial(_checked, given.code(name), given), given.weight
    return found


def measured(losses: dict[str, tuple[Loss, float]], network: Network, episode: Episode) -> Tensor:
    """Each loss, without its weight."""
    graph, connected = network(episode.supports, episode.queries)
    outputs = Outputs(network.classify(graph, connected), graph, connected, network)
    return torch.stack([loss(episode, outputs) for loss, _ in losses.values()])


def _checked(code: UserCode, given: LossSettings, episode: Episode, outputs: Outputs) -> Tensor:
    with code.running():
        value = code.thing(episode, outputs, **(given.model_extra or {}))
    if not isinstance(value, Tensor) or value.numel() != 1:
        shown = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        problem = f"{shown}. Return a tensor of one number, such as a .mean()"
    elif not value.isfinite():
        problem = f"{value.item()}. Keep it finite"
    elif given.weight and outputs.network.training and not value.requires_grad:
        problem = "a number with no gradient. Compute it from the outputs, or give it weight 0"
    else:
        return value.reshape(()).to(outputs.logits)
    raise TggError(f"{short_path(code.file)}: the loss {code.name} gave {problem}.")
