"""A trained TGG: all that is needed to score rows, and how it is fitted from both folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from tgg.base.devices import torch_has_the_cores
from tgg.base.settings import Settings
from tgg.base.vectors import Array, lengths
from tgg.classifier.calibration import Calibration, calibrate
from tgg.graph.class_graph import Neighbours
from tgg.network.inference import network_scorer
from tgg.network.network import Network
from tgg.network.training import CHECKED_ROWS, Curve, paced, train_network
from tgg.protocol.dataset import Rows
from tgg.protocol.folds import thin
from tgg.protocol.scores import Scorer, headline, rank
from tgg.space.prototypes import Prototypes, prototypes_of, with_supports
from tgg.space.space import Geometry, Space


@dataclass(frozen=True)
class Knowledge:
    """What is known of the classes. `counts` is the rows behind each prototype, and `mass` the
    length of their sum, with an anchor counted as `calibration.anchor_weight` rows.
    """

    geometry: Geometry
    prototypes: Prototypes
    graph: Neighbours
    calibration: Calibration
    descriptions: Array
    counts: Array
    mass: Array


@dataclass(frozen=True)
class Classifier:
    known: Knowledge
    network: Network

    @cached_property
    def scorer(self) -> Scorer:
        """The network's logits for projected rows, before the offset."""
        return network_scorer(self.network, self.known.prototypes, self.known.graph)

    def project(self, features: Array) -> Array:
        return self.known.geometry.projection(features)

    def logits(self, rows: Array) -> Array:
        return self.scorer(rows) + self.known.calibration.offset * self.known.prototypes.doubt

    def with_supports(self, supports: Rows) -> "Classifier":
        """Swap in few-shot supports, given as projected rows, with no retraining."""
        known = self.known
        weight = known.calibration.anchor_weight
        prototypes = with_supports(
            known.prototypes, known.geometry, supports.features, supports.labels, weight
        )
        return Classifier(replace(known, prototypes=prototypes), self.network)


@dataclass(frozen=True)
class Prepared:
    """One fold, as the stages before `train` leave it."""

    space: Space
    dummies: Rows
    graph: Neighbours


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    validation: dict[str, float]
    steps: int
    curve: Curve


@torch_has_the_cores()
def fit_classifier(
    folds: Mapping[str, Prepared], settings: Settings, device: torch.device
) -> Fitted:
    """Make every choice on the validation fold, then train again on all training rows."""
    trial, final = folds["validation"], folds["final"]
    # Both folds get one pace, so that the offset chosen on the first suits the second.
    settings = paced(settings, int(final.space.fold.seen.sum()))
    prototypes = prototypes_of(trial.space, trial.dummies)
    tried = train_network(
        trial.space, trial.dummies, prototypes, trial.graph, settings, device, settings.train.steps
    )
    scorer = network_scorer(tried.network, prototypes, trial.graph)
    held = trial.space.fold.held
    held = held.take(thin(held.labels, CHECKED_ROWS, np.random.default_rng(settings.seed)))
    calibration = calibrate(
        scorer, prototypes, trial.space, held, settings.train.offset, settings.seed
    )
    ranking = rank(scorer, held.features, trial.space.fold.seen)

    space = final.space
    prototypes = prototypes_of(space, final.dummies)
    trained = train_network(
        space, final.dummies, prototypes, final.graph, settings, device, tried.steps
    )
    counts = np.bincount(space.fold.train.labels, minlength=len(space.descriptions))
    mass = np.where(counts, counts * lengths(space.centres), calibration.anchor_weight)
    known = Knowledge(
        space.geometry, prototypes, final.graph, calibration, space.descriptions, counts, mass
    )
    validation = headline(ranking, held.labels, calibration.offset)
    return Fitted(Classifier(known, trained.network), validation, tried.steps, tried.curve)
