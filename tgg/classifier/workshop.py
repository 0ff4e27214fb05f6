"""One fold's classifier with any of its parts, each fitted when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from tgg.base.settings import Settings
from tgg.base.vectors import Array
from tgg.classifier import assembly
from tgg.classifier.calibration import fixed_calibration
from tgg.classifier.classifier import Classifier
from tgg.classifier.knowledge import Parts, Recipe, SingleRows
from tgg.graph.class_graph import Neighbours, nearest_graph
from tgg.network.training import Trained, train_network
from tgg.protocol.dataset import Rows
from tgg.space.space import Space

BASELINE = Parts()


@dataclass(frozen=True)
class Prepared:
    """One fold, as the stages before `train` leave it. With no `graph` it has no network.

    `dummies` is a function, so that a fit which needs none trains no generator.
    """

    space: Space
    dummies: Callable[[], Rows] | None = None
    graph: Neighbours | None = None


@dataclass
class Workshop:
    prepared: Prepared
    settings: Settings
    device: torch.device
    steps: Callable[[], int]

    @cached_property
    def baseline(self) -> Classifier:
        space, settings = self.prepared.space, self.settings
        recipe = Recipe(
            choice=space.choice,
            parts=BASELINE,
            space=settings.space,
            train=settings.train,
            seed=settings.seed,
            blended=space.described.blended,
            tuned_rows=0,
        )
        kept = space.raw.train.take(assembly.rows_to_keep(space.raw.train.labels))
        return assembly.assemble(
            space.geometry,
            space.described,
            space.sums,
            space.counts,
            replace(kept, ids=np.array(list(map(str, kept.ids.tolist())), object)),
            self.prepared.graph or nearest_graph(space.prototypes.vectors),
            recipe,
            fixed_calibration(space.described, space.counts, space.choice.vote),
        )

    @cached_property
    def dummies(self) -> Rows:
        if not self.prepared.dummies or self.baseline.counts.all():
            return self.baseline.dummies
        return self.prepared.dummies()

    @cached_property
    def with_dummies(self) -> Classifier:
        return assembly.with_dummies(self.baseline, self.dummies)

    @cached_property
    def trained(self) -> Trained:
        known = self.with_dummies.known
        space, steps = self.prepared.space, self.steps()
        return train_network(
            space, self.dummies, known.prototypes, known.graph, self.settings, self.device, steps
        )

    @cached_property
    def shift(self) -> Array:
        return assembly.shift_of(self.with_dummies)

    @cached_property
    def coefficients(self) -> Array:
        return assembly.coefficients_of(self.with_dummies)

    def classifier(self, parts: Parts) -> Classifier:
        if parts == BASELINE:
            return self.baseline
        found = SingleRows()
        found = replace(found, shift=self.shift) if parts.softmax else found
        found = replace(found, coefficients=self.coefficients) if parts.kernel else found
        network = self.trained.network if parts.network else None
        return assembly.with_known(self.with_dummies, network=network, single_rows=found)
