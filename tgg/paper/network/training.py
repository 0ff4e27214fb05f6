"""Episodic training that keeps the step that does best on validation (Eq. 14-15)."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch

from tgg.core.base.adam import Adam
from tgg.core.base.devices import seeded
from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.base.settings import Settings, TrainSettings
from tgg.core.base.vectors import Array
from tgg.core.data.folds import thinned
from tgg.core.data.rows import Rows
from tgg.core.data.scores import best_offset, headline, merit, rank
from tgg.core.space.prototypes import Prototypes
from tgg.core.space.space import Space
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.episodes import Episode, Episodes
from tgg.paper.network.inference import Inference, as_supports
from tgg.paper.network.losses import measured, weighted_losses
from tgg.paper.network.network import Network
from tgg.paper.network.supports import choose_singles, shots_for

MOST_VALIDATION_ROWS, MOST_ROWS_FOR_LOSSES = 6_000, 1_024
# Validation scores wander by this many points, so the last step this near the best is kept.
VALIDATION_NOISE_POINTS = 0.5
# Tuned on digits, CIFAR-100 and small problems drawn from them.
CLASSES_FOR_FULL_GATE_RATE = 70
GATE_SUFFIXES = ("_gate", "opening")
Curve = list[list[float]]


@dataclass(frozen=True)
class Training:
    """`losses` are those of the network that was kept, on the rows that the fold holds out."""

    network: Network
    steps: int
    curve: Curve
    losses: dict[str, float]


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
    losses = weighted_losses(settings)
    weights = torch.tensor([float(weight) for _, weight in losses.values()], device=device)
    curve: Curve = []
    with seeded(settings.seed):
        network = Network(prototypes.vectors.shape[1], options).to(device)
        optimisers = _optimisers(network, options)
        best, best_step, best_network, recent = -np.inf, steps, network, []
        for step in progress(range(1, steps + 1), "training"):
            terms = measured(losses, network.train(), episodes.draw(random, device))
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
            papers, users = np.split(np.mean(recent, axis=0), [3])
            curve.append([step, *np.round([*papers, *scores.values(), *users], 4).tolist()])
            recent.clear()
            if options.early_stopping:
                best = max(best, score := merit(ranking, held.labels, space.fold.seen_weight))
                if score >= best - VALIDATION_NOISE_POINTS:
                    best_step, best_network = step, deepcopy(network)
        found, rows = {}, thinned(held, MOST_ROWS_FOR_LOSSES)
        if len(rows):
            given = (torch.as_tensor(part, device=device) for part in (rows.features, rows.labels))
            with torch.set_grad_enabled(bool(options.losses)):  # A user's may take gradients.
                values = measured(losses, best_network.eval(), Episode(supports, *given))
            found = dict(zip(losses, values.tolist(), strict=True))
    return Training(best_network.eval(), best_step, curve, found)


def _optimisers(network: Network, options: TrainSettings) -> list[tuple[Adam, float]]:
    """An optimiser and its rate for the gates, which must move far, and for the matrices, which
    overfit easily.
    """
    named = list(network.named_parameters())
    gates = [value for name, value in named if name.endswith(GATE_SUFFIXES)]
    others = [value for name, value in named if not name.endswith(GATE_SUFFIXES)]
    rates = [(gates, options.gate_learning_rate), (others, options.learning_rate)]
    return [(Adam(group, decay=options.weight_decay), rate) for group, rate in rates]
