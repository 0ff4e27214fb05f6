"""Labelled rows, each scored by a model that was built without it and without its group.

Choices, calibration, suspect labels and `losses` all read these scores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import BLOCK_CELLS, Array, blocks
from tgg.core.data.folds import Fold, row_folds, thinned
from tgg.core.data.rows import Rows
from tgg.core.data.scores import class_weights, ranked
from tgg.core.data.tuning import Validated, validate
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import NETWORK, Queries, Term
from tgg.heads.classifier.terms.catalogue import OPINIONS, OPTIONAL
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.building import build
from tgg.heads.one.build.log_loss import ScoredRows

MOST_HELD_ROWS = 6_000
# A temperature or a weight needs no more held-out rows than this.
ENOUGH_HELD_ROWS = 1_200
BASELINE = dict.fromkeys([*OPTIONAL, NETWORK, *OPINIONS], 0.0)
NETWORK_ALONE = BASELINE | {NETWORK: 1.0}


@dataclass(frozen=True)
class Trial:
    """A fold's classifier, and the raw rows that it has not seen. `known` has any parts of their
    scores that need not be computed again.
    """

    classifier: Classifier
    fold: Fold
    held: Rows
    known: Queries | None = None

    @property
    def seen(self) -> Array:
        return self.classifier.counts > 0

    @cached_property
    def queries(self) -> Queries:
        if self.known:
            return self.classifier.completed(self.known)
        return self.classifier.parts(self.held.features)

    @cached_property
    def scores(self) -> Array:
        return self.queries.total

    def built_with(self, recipe: Recipe, trained: Trained | None = None) -> "Trial":
        """The same fold by another recipe. `trained` must come from its training rows alone."""
        model = build(self.classifier.evidence, recipe, trained, self.classifier.projection)
        return Trial(model, self.fold, self.held)

    def with_term(self, name: str, term: Term | None) -> "Trial":
        return Trial(self.classifier.with_term(name, term), self.fold, self.held)

    def weighted(self, weights: Mapping[str, float]) -> "Trial":
        """The same with other weights. A term may read those before it, so the ones after the first
        change are computed again.
        """
        parts = {}
        for name, part in self.queries.parts.items():
            before = self.classifier.weights.get(name, 1)
            if after := weights.get(name, before):
                parts[name] = part if after == before else part * (after / before)
            if after != before:
                break
        known = replace(self.queries, parts=parts)
        return Trial(self.classifier.weighted(weights), self.fold, self.held, known)

    def probabilities(self) -> Iterator[tuple[Rows, Array]]:
        """The held rows and their probabilities, in blocks, as there may be very many classes."""
        everyone = self.classifier.everyone
        for block in blocks(len(self.held), len(everyone)):
            rows = self.held.take(block)
            yield rows, self.classifier.probabilities(rows.features, everyone)


def trial_on(
    evidence: Evidence, recipe: Recipe, fold: Fold, projection: Projection | None
) -> Trial:
    """Build a classifier without the fold's held rows, in its `projection` if that is at hand."""
    is_kept = np.isin(fold.held.digests, evidence.kept.digests)
    held = thinned(fold.held, MOST_HELD_ROWS, np.flatnonzero(is_kept))
    return Trial(build(evidence.within(fold), recipe, None, projection), fold, held)


def held_out(evidence: Evidence, recipe: Recipe) -> Iterator[Trial]:
    """Hold out every kept row once, among all the classes. Its id is its place among those rows.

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
    for trial in held_out(evidence, recipe):
        trials.append(trial)
        if sum(len(done.held) for done in trials) >= most:
            break
    return trials


def enough_rows(classes: int) -> int:
    return min(ENOUGH_HELD_ROWS, BLOCK_CELLS // classes)


def scored_rows(trials: Sequence[Trial], terms: Sequence[str] = ()) -> ScoredRows:
    """All the trials' rows, with `terms` apart from the scores. All classes weigh the same."""
    found = []
    for trial in trials:
        parts = [trial.queries.parts.get(name, 0 * trial.scores) for name in terms]
        weights = class_weights(trial.held.labels) / len(trials)
        unseen = np.broadcast_to(~trial.seen, trial.scores.shape)
        stacked = np.reshape(parts, (-1, *unseen.shape)).swapaxes(0, 1)
        found.append((trial.scores - sum(parts), trial.held.labels, weights, unseen, stacked))
    scores, labels, weights, unseen, stacked = map(np.concatenate, zip(*found, strict=True))
    return ScoredRows(scores, labels, weights, unseen, stacked.swapaxes(0, 1))


def validated(trials: Sequence[Trial], with_offset: bool = True) -> Validated:
    rankings = [ranked(trial.scores, trial.seen) for trial in trials]
    return validate(rankings, [trial.held.labels for trial in trials], trials[0].fold, with_offset)
