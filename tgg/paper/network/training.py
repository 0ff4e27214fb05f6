"""Episodic training that keeps the step that does best on validation (Eq. 14-15)."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tgg.core.base.adam import Adam
from tgg.core.base.devices import seeded
from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.base.settings import Settings, TrainSettings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Rows
from tgg.core.data.folds import thinned
from tgg.core.data.scores import best_offset, headline, merit, rank
from tgg.core.space.prototypes import Prototypes
from tgg.core.space.space import Space
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.edges import dense
from tgg.paper.network.episodes import Episode, Episodes
from tgg.paper.network.graph_kernel import between_classes, kernel_loss
from tgg.paper.network.inference import Inference, as_supports
from tgg.paper.network.network import Network
from tgg.paper.network.propagation import collect, dual_gap
from tgg.paper.network.supports import choose_singles, shots_for

MOST_VALIDATION_ROWS = 6_000
# Validation scores wander by this many points, so the last step this near the best is kept.
VALIDATION_NOISE_POINTS = 0.5
CURVE_COLUMNS = ["step", "classification", "dual", "kernel", "val_zsl", "val_hm"]
# Tuned on digits, CIFAR-100 and small problems drawn from them.
CLASSES_FOR_FULL_GATE_RATE = 70
GATE_SUFFIXES = ("_gate", "opening")
Curve = list[list[float]]


@dataclass(frozen=True)
class Training:
    network: Network
    steps: int
    curve: Curve


def classification_loss(logits: Tensor, labels: Tensor, power: float) -> Tensor:
    """The sum of (1 - P^power) / power: cross-entropy at 0, and Eq. 14 as printed at 1.

    A power above zero bounds the loss, so that a few hopeless anchors do not steer training.
    """
    surprise = functional.cross_entropy(logits, labels, reduction="none")
    return (-(-power * surprise).expm1() / power if power else surprise).sum()


def losses(network: Network, episode: Episode) -> Tensor:
    """The terms of Eq. 15: classification, dual propagation and graph kernel.

    The first two are sums, and both are divided by the number of queries.
    """
    supports, labels, options = episode.supports, episode.labels, network.settings
    graph, connected = network(supports, episode.queries)
    logits = network.classify(graph, connected)
    seen, owners = supports.doubt == 0, supports.labels
    classification = classification_loss(logits, labels, options.loss_power)
    if options.anchor_errors:
        # Unseen queries are also asked among unseen classes only, as zero-shot scoring does.
        asked = ~seen[labels]
        among_unseen = (network.temperature_gate[2].exp() * logits[asked]).masked_fill(seen, -1e4)
        classification += classification_loss(among_unseen, labels[asked], options.loss_power)
    gap = dual_gap(graph.log_edges.exp(), graph.index, owners, seen[owners], options.mu)
    at_queries = collect(gap, connected.log_edges.softmax(dim=1), connected.singles)
    dual = gap.square().sum() + at_queries.square().sum()
    generated = between_classes(graph.log_edges, graph.index, owners, supports.classes)
    kernel = kernel_loss(generated, dense(supports.index, supports.weight, supports.classes))
    return torch.stack([classification / len(labels), dual / len(labels), kernel])


def scaled_to_classes(settings: Settings, seen: Array) -> Settings:
    """Set the gates' learning rate and K once for all folds, so that their offsets agree.

    Gates learn mostly from classes, not rows. With few they would overfit, so they move less far.
    """
    options = settings.train
    share = min(1, max(1, int(seen.sum())) / CLASSES_FOR_FULL_GATE_RATE)
    shots = shots_for(options.shots, len(seen))
    return settings.changed(
        {"train.gate_learning_rate": share * options.gate_learning_rate, "train.shots": shots}
    )


def train_network(
    space: Space,
    dummies: Rows,
    prototypes: Prototypes,
    graph: Neighbours,
    settings: Settings,
    device: torch.device,
    steps: int,
) -> Training:
    """Train for up to `steps`. If the fold holds rows out, keep the step that does best on them."""
    options = settings.train
    random = np.random.default_rng([settings.seed, 3])
    episodes = Episodes(space, dummies, prototypes, graph, options)
    held = thinned(space.fold.held, MOST_VALIDATION_ROWS)
    singles = choose_singles(space.fold.train, dummies, options.shots)
    supports = as_supports(prototypes, singles, graph, space.geometry.radius, device)
    weights = torch.tensor([1, settings.lambda1, settings.lambda2], device=device)
    curve: Curve = []
    with seeded(settings.seed):
        network = Network(prototypes.vectors.shape[1], options).to(device)
        optimisers = _optimisers(network, options)
        best, best_step, best_network, recent = -np.inf, steps, network, []
        for step in progress(range(1, steps + 1), "training"):
            terms = losses(network.train(), episodes.draw(random, device))
            if not terms.isfinite().all():
                raise TggError("training diverged. Lower the learning rates under train.")
            (weights @ terms).backward()
            for optimiser, rate in optimisers:
                optimiser.step(rate * (1 - (step - 1) / options.steps))
            recent.append(terms.tolist())
            if not len(held) or (step % options.check_every and step < steps):
                continue
            ranking = rank(Inference(network, supports), held.features, episodes.seen)
            scores = headline(ranking, held.labels, best_offset(ranking, held.labels))
            curve.append(
                [step, *np.round([*np.mean(recent, axis=0), *scores.values()], 4).tolist()]
            )
            recent.clear()
            if options.early_stopping:
                best = max(best, score := merit(ranking, held.labels, space.fold.seen_weight))
                if score >= best - VALIDATION_NOISE_POINTS:
                    best_step, best_network = step, deepcopy(network)
    return Training(best_network.eval(), best_step, curve)


def _optimisers(network: Network, options: TrainSettings) -> list[tuple[Adam, float]]:
    """An optimiser and its rate for the gates, which must move far, and for the matrices, which
    overfit easily.
    """
    named = list(network.named_parameters())
    gates = [value for name, value in named if name.endswith(GATE_SUFFIXES)]
    others = [value for name, value in named if not name.endswith(GATE_SUFFIXES)]
    rates = [(gates, options.gate_learning_rate), (others, options.learning_rate)]
    return [(Adam(group, decay=options.weight_decay), rate) for group, rate in rates]
