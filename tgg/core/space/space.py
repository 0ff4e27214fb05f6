"""One fold in the whitened space: its rows, its class means and its anchors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.core.base.settings import SpaceSettings
from tgg.core.base.vectors import Array, class_sums, positions
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import Fold, make_folds
from tgg.core.data.rows import Rows
from tgg.core.evidence.evidence import Evidence, evidence_of
from tgg.core.space.geometry import Geometry, SpaceChoice, centring, fit_geometry, whitening_for
from tgg.core.space.names import Described, described_in
from tgg.core.space.prototypes import Prototypes, fit_prototypes
from tgg.core.space.whitening import Projection, fit_projection


@dataclass(frozen=True)
class Space:
    """A `fold` of projected rows, with the geometry that was fitted to it.

    `sums` and `counts` are of each class's projected rows, whether in the fold or pooled. The
    fold's raw rows are found by id in `source`.
    """

    fold: Fold
    names: list[str]
    described: Described
    geometry: Geometry
    choice: SpaceChoice
    sums: Array
    counts: Array
    source: Rows | None = None

    @cached_property
    def raw(self) -> Fold:
        source = self.source
        assert source is not None

        def found(rows: Rows) -> Rows:
            is_whole = len(rows) == len(source)
            raw = source if is_whole else source.take(positions(rows.ids, source.ids))
            return replace(raw, labels=rows.labels)

        return replace(self.fold, train=found(self.fold.train), held=found(self.fold.held))

    @cached_property
    def cues(self) -> tuple[Array, Array]:
        return self.geometry.anchors.cues(self.described.descriptions, self.described.named)

    @cached_property
    def prototypes(self) -> Prototypes:
        return fit_prototypes(self.geometry, self.cues, self.sums, self.counts)

    @cached_property
    def centres(self) -> Array:
        return centres_of(self.sums, self.counts, self.prototypes.vectors, self.geometry.radius)


def centres_of(sums: Array, counts: Array, prototypes: Array, radius: float) -> Array:
    """Where each class's rows lie: a seen class's mean, an unseen class's anchor."""
    means = sums / np.maximum(counts, 1).astype(np.float32)[:, None]
    return np.where(counts[:, None] > 0, means, radius * prototypes)


def projection_of(evidence: Evidence, choice: SpaceChoice, settings: SpaceSettings) -> Projection:
    moments, described = evidence.moments, described_in(evidence.everything)
    whitening = whitening_for(choice, settings, described.shared)
    return fit_projection(moments, whitening, centring(moments, described))


def fit_space(
    evidence: Evidence, projection: Projection, choice: SpaceChoice, settings: SpaceSettings
) -> Space:
    kept, rest, classes = evidence.kept, evidence.rest.moments, len(evidence.names)
    rows = replace(kept, features=projection(kept.features))
    fold = Fold(np.arange(classes), rows, rows.take(slice(0)))
    sums = class_sums(rows.features, kept.labels, len(rest.counts))
    if rest.counts.any():
        sums += projection.sums(rest, evidence.moments)
    counts = np.append(evidence.counts, rest.counts[classes:])
    described = described_in(evidence.everything)
    geometry = fit_geometry(projection, sums, counts, described, choice, settings)
    present = described.take(slice(classes))
    return Space(fold, evidence.names, present, geometry, choice, sums[:classes], counts[:classes])


def space_of(dataset: Dataset, fold: Fold, choice: SpaceChoice, settings: SpaceSettings) -> Space:
    """Fit a space to all the fold's training rows, and project its held rows too."""
    classes = replace(dataset, train=fold.train.take(slice(0))).among(fold.classes)
    evidence = evidence_of(replace(classes, train=fold.train))
    projection = projection_of(evidence, choice, settings)
    space = fit_space(evidence, projection, choice, settings)
    held = replace(fold.held, features=projection(fold.held.features))
    return replace(
        space, fold=replace(fold, train=space.fold.train, held=held), source=dataset.train
    )


def fit_spaces(
    dataset: Dataset, choice: SpaceChoice, settings: SpaceSettings, seed: int
) -> dict[str, Space]:
    folds = make_folds(dataset, seed)
    return {name: space_of(dataset, fold, choice, settings) for name, fold in folds.items()}
