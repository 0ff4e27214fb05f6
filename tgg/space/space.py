"""One fold in the whitened space: its rows, its class means and its anchors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.base.settings import SpaceSettings
from tgg.base.vectors import Array, class_sums
from tgg.protocol.dataset import Dataset, Rows
from tgg.protocol.folds import Fold, make_folds
from tgg.space.geometry import Geometry, SpaceChoice, centring, fit_geometry, whitening_for
from tgg.space.names import Described, described_in
from tgg.space.prototypes import Prototypes, fit_prototypes
from tgg.space.whitening import Projection, fit_projection


@dataclass(frozen=True)
class Space:
    """`fold` holds projected rows. They are found by id among the raw rows of `source`."""

    fold: Fold
    names: list[str]
    described: Described
    geometry: Geometry
    choice: SpaceChoice
    source: Rows | None

    @property
    def descriptions(self) -> Array:
        return self.described.descriptions

    @cached_property
    def raw(self) -> Fold:
        source = self.source
        assert source is not None
        position = {key: at for at, key in enumerate(source.ids.tolist())}

        def found(rows: Rows) -> Rows:
            if len(rows) == len(source):
                return replace(rows, features=source.features)
            return replace(rows, features=source.features[[position[k] for k in rows.ids.tolist()]])

        return replace(self.fold, train=found(self.fold.train), held=found(self.fold.held))

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.fold.train.labels, minlength=len(self.names))

    @cached_property
    def sums(self) -> Array:
        return class_sums(self.fold.train.features, self.fold.train.labels, len(self.names))

    @cached_property
    def prototypes(self) -> Prototypes:
        return fit_prototypes(self.geometry, self.described, self.sums, self.counts)

    @cached_property
    def centres(self) -> Array:
        return centres_of(self.sums, self.counts, self.prototypes.vectors, self.geometry.radius)


def centres_of(sums: Array, counts: Array, prototypes: Array, radius: float) -> Array:
    """Where each class's rows lie: a seen class's mean, an unseen class's anchor."""
    means = sums / np.maximum(counts, 1).astype(np.float32)[:, None]
    return np.where(counts[:, None] > 0, means, radius * prototypes)


def projected(fold: Fold, projection: Projection) -> Fold:
    train, held = (replace(r, features=projection(r.features)) for r in (fold.train, fold.held))
    return replace(fold, train=train, held=held)


def fit_space(dataset: Dataset, fold: Fold, choice: SpaceChoice, settings: SpaceSettings) -> Space:
    names = [dataset.names[number] for number in fold.classes]
    described = described_in(dataset).take(fold.classes)
    whitening = whitening_for(choice, settings, described.shared)
    projection = fit_projection(fold.train, whitening, centring(fold.train, described))
    fold = projected(fold, projection)
    sums = class_sums(fold.train.features, fold.train.labels, len(names))
    counts = np.bincount(fold.train.labels, minlength=len(names))
    geometry = fit_geometry(projection, sums, counts, described, choice, settings)
    return Space(fold, names, described, geometry, choice, dataset.train)


def fit_spaces(
    dataset: Dataset, choice: SpaceChoice, settings: SpaceSettings, seed: int
) -> dict[str, Space]:
    folds = make_folds(dataset, seed)
    return {name: fit_space(dataset, fold, choice, settings) for name, fold in folds.items()}
