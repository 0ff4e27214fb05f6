"""The head for one label a row. What needs torch or pandas is imported only when it is used."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tgg.core.base.errors import TggError, many
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array, largest
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import Rows
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier, Fitted
from tgg.heads.explanation import Explanation
from tgg.heads.head import Head, Loss, Question
from tgg.heads.one.build import growth, notes
from tgg.heads.one.build.building import build
from tgg.heads.one.build.held_out import held_out
from tgg.heads.one.build.transductive import batches_of, together
from tgg.heads.one.explanation import explained
from tgg.heads.one.losses import losses_between
from tgg.heads.wording import about, thing_of
from tgg.read.samples.targets import OneTarget

if TYPE_CHECKING:
    from tgg.score.scores import Scores

# With fewer rows, an estimate is often seven points out.
FEWEST_ROWS_FOR_AN_ESTIMATE = 100
# With no threshold for unknown rows, one must lie this share beyond the familiar ones. Nearly half
# of real complaints are unfamiliar to their classes' names alone.
FAR_PAST_REACH = 0.35


class OneLabelHead(Head[Classifier]):
    targets = OneTarget()

    def fit(self, dataset: Dataset, settings: Settings) -> Fitted:
        from tgg.heads.one.build import pipeline
        from tgg.read.benchmarks.numberbatch import words_for

        return pipeline.fit(dataset, words_for(dataset.names, settings), settings)

    def teach(
        self,
        classifier: Classifier,
        classes: Dataset,
        rows: Rows,
        withdrawn: Rows | None,
        origins: Array,
    ) -> Classifier:
        return growth.taught(classifier, classes, rows, withdrawn=withdrawn, origins=origins)

    def remove(self, classifier: Classifier, classes: Array, forget: bool) -> Classifier:
        return growth.without(classifier, classes, forget)

    def suspects(self, classifier: Classifier) -> list[tuple[int, str]]:
        from tgg.heads.one.judging import judge_kept
        from tgg.score.measures.suspects import are_strong

        try:
            found = judge_kept(classifier).suspects
        except TggError:  # No row can be held out yet.
            return []
        strong = found[are_strong(found, classifier.counts)]
        return [(row, classifier.names[at]) for row, at in strong[["number", "suggested"]].values]

    def held_out(self, classifier: Classifier) -> Array:
        found = np.full((len(classifier.evidence.kept), len(classifier.names)), np.nan, np.float32)
        for trial in held_out(classifier.evidence, classifier.recipe.but(with_pile=False)):
            for rows, probabilities in trial.probabilities():
                found[rows.ids] = probabilities
        return found

    def answers_without(
        self, classifier: Classifier, withheld: Rows, rows: Rows
    ) -> list[list[int]] | None:
        """There is no network, since it may have seen the rows."""
        evidence = classifier.evidence.without_rows(withheld)
        by_name = evidence.dataset.described & evidence.has_anchors
        by_name &= ~np.isin(evidence.names, classifier.followed.classes)
        if not evidence.size or not len(able := np.flatnonzero((evidence.counts > 0) | by_name)):
            return None
        projection = classifier.projection if classifier.recipe.frozen else None
        model = build(evidence, classifier.recipe, None, projection)
        return able[model.logits(rows.features, able).argmax(axis=1), None].tolist()

    def losses(self, before: Classifier, after: Classifier, taught: set[str]) -> list[Loss] | None:
        return losses_between(before, after, taught)

    def batches(self, classifier: Classifier, rows: Array, question: Question) -> Iterable[Array]:
        if question.together:
            return batches_of(rows, len(classifier.names))
        return super().batches(classifier, rows, question)

    def probabilities(self, classifier: Classifier, features: Array, question: Question) -> Array:
        if not question.together:
            return super().probabilities(classifier, features, question)
        rows = features.astype(np.float32)
        return together(classifier, rows, question.allowed, question.new_share)

    def columns(self, top: int, classes: int) -> list[tuple[str, str]]:
        endings = ["", *(f"_{rank}" for rank in range(2, min(top, classes) + 1))]
        return [(f"prediction{ending}", f"probability{ending}") for ending in endings]

    def decide(
        self, classifier: Classifier, probabilities: Array, allowed: Array, top: int
    ) -> tuple[Array, Array]:
        places, highest = largest(probabilities, top)
        return np.array(classifier.names, object)[allowed[places]], highest

    def doubt(self, classifier: Classifier, probabilities: Array) -> Array:
        """One less the gap between the two best probabilities."""
        highest = largest(probabilities, 2)[1]
        return 1 - highest[:, 0] + highest[:, 1:].sum(axis=1)

    def explain(
        self, classifier: Classifier, row: Array, text: str, question: Question, top: int
    ) -> Explanation:
        return explained(classifier, row, text, question, top)

    def for_counting(self, classifier: Classifier, features: Array) -> tuple[Array, Array, Array]:
        """Either sign of a strange row is wrong for up to a quarter of known ones, and both
        together for a twentieth. So it takes both to count a row as of no class.
        """
        said = np.pad(classifier.probabilities(features, classifier.everyone), [(0, 0), (0, 1)])
        familiarity = classifier.familiarity(features)
        if classifier.tells_unknown:
            is_far = classifier.closeness(features, classifier.everyone) < classifier.unknown_below
        else:
            is_far = familiarity < -FAR_PAST_REACH * classifier.reach
        is_outside = is_far & (familiarity < 0)
        given = np.arange(said.shape[1]) == said.argmax(axis=1)[:, None]
        given[is_outside], given[is_outside, -1], said[:, -1] = False, True, is_outside
        return said, given, is_far

    def score(
        self, classifier: Classifier, runtime: Runtime, source: Any, labels: Any, model: Path | None
    ) -> "Scores":
        from tgg.heads.one.scores import score_model

        return score_model(classifier, runtime, source, labels, model)

    def quality(self, classifier: Classifier) -> str:
        thing, rows, recipe = thing_of(classifier), classifier.evidence.size, classifier.recipe
        if not rows:
            return (
                f"The model has no labelled {thing}s, so it goes by its classes' names. Its "
                "accuracy is not measured, and its probabilities are rough."
            )
        if reason := _why_not_measured(classifier):
            return (
                f"The model's accuracy is not measured, as {reason}. For a figure, label some "
                f"{thing}s that were drawn at random, and give them to tgg score."
            )
        assert recipe.accuracy is not None
        judging = "should get the right class, to judge by labelled ones that were held out in turn"
        if recipe.row_accuracy is None:
            return f"{about(recipe.accuracy)} new {thing}s {judging}, as a mean over classes."
        return (
            f"{about(recipe.row_accuracy)} new {thing}s {judging}. That is rows right; the mean "
            f"over classes is {recipe.accuracy:.0f}%."
        )

    def details(self, classifier: Classifier) -> list[str]:
        weights = (f"{name} {classifier.weights.get(name, 1):g}" for name in classifier.terms)
        return [
            f"Terms of the score, with their weights: {', '.join(weights)}.",
            f"Settings were chosen on {many(classifier.recipe.chosen_on, 'row')}. The temperature "
            f"is {classifier.calibration.temperature:.3g}, and --unknown sets in below a cosine of "
            f"{classifier.unknown_below:.3g}.",
        ]

    def idle_pile(self, classifier: Classifier) -> str:
        return notes.idle_pile(classifier)


def _why_not_measured(classifier: Classifier) -> str:
    recipe, evidence = classifier.recipe, classifier.evidence
    if recipe.accuracy is None and recipe.chosen_on:
        return "an earlier release fitted it"
    if evidence.is_picked:
        return "many of its labels were picked, and picked rows are the hard ones"
    if recipe.accuracy is None or evidence.size < FEWEST_ROWS_FOR_AN_ESTIMATE:
        return "it has too few labels"
    if classifier.uses_pile and len(evidence.pile) > evidence.size:
        return "it has learned more from its pile than its labels can show"
    return ""
