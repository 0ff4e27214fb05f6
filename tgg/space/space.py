"""One fold in the whitened space: its rows, its class means and its anchors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.base.settings import SpaceSettings
from tgg.base.vectors import Array, class_means, lengths, unit
from tgg.protocol.dataset import Dataset
from tgg.protocol.folds import FOLDS, Fold, make_fold
from tgg.space.anchors import Anchors, fit_scale
from tgg.space.search import SpaceChoice
from tgg.space.whitening import Projection, Whitening, fit_projection


@dataclass(frozen=True)
class Geometry:
    """`radius` is the usual length of a mean of unit rows, so it says how tight classes are."""

    whitening: Whitening
    projection: Projection
    anchors: Anchors
    radius: float
    pull: float

    def pulled(self, means: Array) -> Array:
        """Seen classes' prototypes: each mean, pulled towards the anchor that the others give it.

        That evens out a mean of few rows, and makes seen and unseen prototypes more alike in kind.
        """
        return unit(means + self.pull * self.radius * unit(self.anchors.leave_one_out[0]))


@dataclass(frozen=True)
class Space:
    """`fold` holds projected rows."""

    fold: Fold
    names: list[str]
    descriptions: Array
    geometry: Geometry

    @cached_property
    def centres(self) -> Array:
        """Where each class's rows lie: a seen class's mean, an unseen class's anchor."""
        fold = self.fold
        centres = class_means(fold.train.features, fold.train.labels, len(fold.classes))
        anchors, _ = self.geometry.anchors.predict(self.descriptions[~fold.seen])
        centres[~fold.seen] = self.geometry.radius * unit(anchors)
        return centres

    @cached_property
    def prototypes(self) -> Array:
        """The nearest anchor's: of unit length, with the seen classes' pulled."""
        prototypes, seen = unit(self.centres), self.fold.seen
        prototypes[seen] = self.geometry.pulled(self.centres[seen])
        return prototypes


def projected(fold: Fold, projection: Projection) -> Fold:
    train, held = (replace(r, features=projection(r.features)) for r in (fold.train, fold.held))
    return Fold(fold.classes, train, held)


def fit_space(dataset: Dataset, fold: Fold, choice: SpaceChoice, settings: SpaceSettings) -> Space:
    names = [dataset.names[number] for number in fold.classes]
    descriptions = dataset.descriptions[fold.classes]
    whitening = Whitening(
        settings.whiten, choice.standardise, choice.shrinkage, settings.components
    )
    projection = fit_projection(fold.train, whitening)
    fold = projected(fold, projection)
    means = class_means(fold.train.features, fold.train.labels, len(fold.classes))[fold.seen]
    scale = fit_scale(descriptions, choice.scaling)
    points = scale(descriptions[fold.seen])
    anchors = Anchors(scale, choice.gamma, choice.ridge, points, unit(means))
    counts = np.bincount(fold.train.labels)
    radius = float(np.average(lengths(means), weights=counts[counts > 0]))
    geometry = Geometry(whitening, projection, anchors, radius, settings.pull)
    return Space(fold, names, descriptions, geometry)


def fit_spaces(
    dataset: Dataset, choice: SpaceChoice, settings: SpaceSettings, seed: int
) -> dict[str, Space]:
    return {
        name: fit_space(dataset, make_fold(dataset, name, seed), choice, settings) for name in FOLDS
    }
