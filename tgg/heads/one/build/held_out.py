"""Labelled rows, each scored by a model that was built without it and without its group.

Choices, calibration, suspect labels and `losses` all read these scores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import BLOCK_CELLS, Array, blocks
from tgg.core.data.dataset import Rows
from tgg.core.data.folds import Fold, row_folds, thinned
from tgg.core.data.scores import class_weights, ranked
from tgg.core.data.tuning import Validated, validate
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import DISCRIMINANT, NETWORK, Queries
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.building import OPTIONAL, build
from tgg.heads.one.build.log_loss import Task

MOST_HELD_ROWS = 6_000
# A temperature or a weight needs no more held-out rows than this.
ENOUGH_ROWS = 1_200
BASELINE = dict.fromkeys([*OPTIONAL, NETWORK, DISCRIMINANT], 0.0)


@dataclass(frozen=True)
class Trial:
    """A fold's classifier, and the raw rows that it has not seen."""

    classifier: Classifier
    fold: Fold
    held: Rows

    @property
    def seen(self) -> Array:
        return self.classifier.counts > 0

    @cached_property
    def queries(self) -> Queries:
        return self.classifier.parts(self.held.features)

    @cached_property
    def scores(self) -> Array:
        return self.queries.total

    def built_with(self, recipe: Recipe, trained: Trained | None = None) -> "Trial":
        """`trained` must come from the fold's training rows alone."""
        own = self.classifier
        return replace(self, classifier=build(own.evidence, recipe, trained, own.projection))

    def weighted(self, weights: Mapping[str, float]) -> "Trial":
        return replace(self, classifier=self.classifier.weighted(weights))

    def probabilities(self) -> Iterator[tuple[Rows, Array]]:
        """A block of rows at a time, as there may be very many classes."""
        everyone = self.classifier.everyone
        for block in blocks(len(self.held), len(everyone)):
            rows = self.held.take(block)
            yield rows, self.classifier.probabilities(rows.features, everyone)


def trial(evidence: Evidence, recipe: Recipe, fold: Fold, projection: Projection | None) -> Trial:
    """`projection` is the fold's own, if that is at hand."""
    held = thinned(
        fold.held, MOST_HELD_ROWS, np.flatnonzero(np.isin(fold.held.digests, evidence.kept.digests))
    )
    return Trial(build(evidence.within(fold), recipe, None, projection), fold, held)


def held_out(evidence: Evidence, recipe: Recipe) -> Iterator[Trial]:
    """Every kept row once, among all the classes, with its place among the kept rows as its id.

    There is no network, since it has seen the rows. A row is passed over if its class has no other
    group and no anchor, for nothing could then stand for that class.
    """
    kept = replace(evidence.kept, ids=np.arange(len(evidence.kept)))
    for fold in row_folds(replace(evidence.dataset, train=kept), recipe.seed):
        within = evidence.within(fold)
        judged = (within.counts > 0) | (within.dataset.described & within.has_anchors)
        if len(held := fold.held.take(judged[fold.held.labels])):
            yield Trial(build(within, recipe), fold, held)


def enough_held_out(evidence: Evidence, recipe: Recipe) -> list[Trial]:
    most, trials = enough_rows(len(evidence.names)), []
    for own in held_out(evidence, recipe):
        trials.append(own)
        if sum(len(own.held) for own in trials) >= most:
            break
    return trials


def enough_rows(classes: int) -> int:
    return min(ENOUGH_ROWS, BLOCK_CELLS // classes)


def task_of(trials: Sequence[Trial], terms: Sequence[str] = ()) -> Task:
    """All the trials' rows, with `terms` apart from the scores. Each class has the same say."""
    found = []
    for own in trials:
        parts = [own.queries.parts.get(name, 0 * own.scores) for name in terms]
        weights = class_weights(own.held.labels) / len(trials)
        unseen = np.broadcast_to(~own.seen, own.scores.shape)
        stacked = np.reshape(parts, (-1, *unseen.shape)).swapaxes(0, 1)
        found.append((own.scores - sum(parts), own.held.labels, weights, unseen, stacked))
    scores, labels, weights, unseen, stacked = map(np.concatenate, zip(*found, strict=True))
    return Task(scores, labels, weights, unseen, stacked.swapaxes(0, 1))


def validated(trials: Sequence[Trial], with_offset: bool = True) -> Validated:
    rankings = [ranked(own.scores, own.seen) for own in trials]
    return validate(rankings, [own.held.labels for own in trials], trials[0].fold, with_offset)
