"""The head for several labels a row. What needs pandas is imported only when it is used."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tgg.core.base.errors import many, some, warn
from tgg.core.base.settings import Settings, flat
from tgg.core.base.vectors import Array, largest, unit
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FEWEST_HELD_ROWS
from tgg.core.data.rows import NONE, Rows
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Fitted
from tgg.heads.explanation import Explanation, strongest_rows
from tgg.heads.head import Head, Loss, Question
from tgg.heads.several.build import growth
from tgg.heads.several.build.building import build_several
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.heads.wording import about, thing_of
from tgg.read.samples.targets import SeveralTargets

if TYPE_CHECKING:
    from tgg.score.scores import Scores

USED_PARAMS = ("dataset", "source", "device", "fetch")
SCORE_REMARK = (
    "Each label is judged on its own. Its score is its log odds: the sum of the columns after it."
)


class SeveralLabelsHead(Head[SeveralLabels]):
    targets = SeveralTargets()
    refused = ("--new-share", "--together", "--unknown or --unknown-below")

    def fit(self, dataset: Dataset, settings: Settings) -> Fitted:
        given, usual = flat(settings.model_dump()), flat(Settings().model_dump())
        changed = (name for name in given if given[name] != usual.get(name))
        if idle := [name for name in changed if name.partition(".")[0] not in USED_PARAMS]:
            warn(f"with several labels a row, {some(idle)} changes nothing.")
        return growth.fit(dataset, settings)

    def teach(
        self,
        classifier: SeveralLabels,
        classes: Dataset,
        rows: Rows,
        withdrawn: Rows | None,
        origins: Array,
    ) -> SeveralLabels:
        return growth.taught(classifier, classes, rows, withdrawn)

    def remove(self, classifier: SeveralLabels, classes: Array, forget: bool) -> SeveralLabels:
        return growth.without(classifier, classes)

    def suspects(self, classifier: SeveralLabels) -> list[tuple[int, str]]:
        from tgg.score.measures.label_scores import doubted
        from tgg.score.measures.suspects import are_strong

        better = classifier.evidence.kept.marked > 0
        found = doubted(better, classifier.held_where_asked)
        found = found[are_strong(found, classifier.counts)]
        better[found["row"], found["label"]] = ~found["has"]
        rows = found["row"].unique()
        cells = classifier.cells(better[rows])
        return [(row, cell or NONE) for row, cell in zip(rows, cells, strict=True)]

    def held_out(self, classifier: SeveralLabels) -> Array:
        return classifier.decision.held

    def answers_without(
        self, classifier: SeveralLabels, withheld: Rows, rows: Rows
    ) -> list[list[int]] | None:
        if len(withheld) > len(rows):  # Or else the model's own held-out scores serve.
            if not (evidence := classifier.evidence.without_rows(withheld)).counts.any():
                return None
            classifier = build_several(evidence, classifier.recipe)
        given, _ = classifier.decision(classifier.fair_probabilities(rows)[0], classifier.everyone)
        return [np.flatnonzero(row).tolist() for row in given]

    def losses(self, before: SeveralLabels, after: SeveralLabels, taught: set[str]) -> list[Loss]:
        """Labels that are judged apart take no rows from one another."""
        return []

    def columns(self, top: int, classes: int) -> list[tuple[str, str]]:
        ranks = range(1, min(top, classes) + 1) if top > 1 else ()
        return [("prediction", "probability"), *((f"label_{r}", f"probability_{r}") for r in ranks)]

    def decide(
        self, classifier: SeveralLabels, probabilities: Array, allowed: Array, top: int
    ) -> tuple[Array, Array]:
        """The whole answer, and then the likeliest labels if more than one is asked for."""
        given, confidence = classifier.decision(probabilities, allowed)
        places, highest = largest(probabilities, top if top > 1 else 0)
        answers = np.array(classifier.cells(given, allowed), object)
        names = np.array(classifier.names, object)[allowed[places]]
        return np.column_stack([answers, names]), np.column_stack([confidence, highest])

    def doubt(self, classifier: SeveralLabels, probabilities: Array) -> Array:
        """The probability that any of the row's labels is wrong."""
        return 1 - classifier.decision(probabilities, classifier.everyone)[1]

    def explain(
        self, classifier: SeveralLabels, row: Array, text: str, question: Question, top: int
    ) -> Explanation:
        """It rests on the rows with the likeliest label that are most like this one."""
        allowed, kept, names = question.allowed, classifier.evidence.kept, classifier.names
        queries, named = classifier.parts(row[None]), classifier.evidence.dataset.named
        (chances,) = classifier.probabilities(row[None].astype(np.float64), classifier.everyone)
        labels = allowed[np.argsort(-chances[allowed])][:top]
        cosines = 0 * chances if named is None else unit(np.nan_to_num(named)) @ queries.rows[0]
        nearest = [(names[at], float(chances[at]), float(cosines[at])) for at in labels]
        parts = {name: values[0, labels].tolist() for name, values in queries.parts.items()}
        first, rests_on = nearest[0][0], []
        if term := classifier.regression:
            having = np.flatnonzero(kept.marked[:, labels[0]] > 0)
            to_rows = term.points[having] @ term.kernel.points(row[None])[0]
            rests_on = strongest_rows(kept.ids[having], to_rows, first)
        answer = self.decide(classifier, chances[None, allowed], allowed, 1)[0][0, 0] or "no label"
        by_name = [] if rests_on else [f'No row has "{first}", so it rests on the name alone.']
        wording = (answer, "likeliest labels", [SCORE_REMARK, *by_name])
        return Explanation(nearest, [], parts, rests_on, *wording)

    def for_counting(
        self, classifier: SeveralLabels, features: Array
    ) -> tuple[Array, Array, Array]:
        said = classifier.probabilities(features, classifier.everyone)
        given = classifier.decision(said, classifier.everyone)[0]
        has_none = given.sum(axis=1) == 0
        return np.c_[said, (1 - said).prod(axis=1)], np.c_[given, has_none], has_none

    def score(
        self,
        classifier: SeveralLabels,
        runtime: Runtime,
        source: Any,
        labels: Any,
        model: Path | None,
    ) -> "Scores":
        from tgg.heads.several.scores import score_labels

        return score_labels(classifier, runtime, source, labels, model)

    def quality(self, classifier: SeveralLabels) -> str:
        thing, names = thing_of(classifier), np.array(classifier.names, object)
        evidence, has_rows = classifier.evidence, classifier.counts > 0
        lines = [f"A {thing} may get none or several labels."]
        if (f1 := classifier.recipe.accuracy) is not None:
            lines.append(
                f"{about(f1)} the labels that it gives or should give will be right (micro F1), to "
                f"judge by labelled {thing}s that were held out in turn."
            )
        else:
            lines.append(
                "Its accuracy is not measured, and its thresholds are rough, until "
                f"{FEWEST_HELD_ROWS} or more {thing}s have all their labels."
            )
        if has_rows.any() and not has_rows.all() and evidence.dataset.named is not None:
            lines.append(f"It knows {some(names[~has_rows], 4)} by name alone, which is rough.")
        if len(one_sided := names[has_rows & ~(evidence.kept.marked == 0).any(axis=0)]):
            listed = some(one_sided, 4)
            lines.append(f"The examples of {listed} say little until it sees some without.")
        return " ".join(lines)

    def details(self, classifier: SeveralLabels) -> list[str]:
        thresholds = dict.fromkeys(f"{value:.2f}" for value in classifier.decision.thresholds)
        lines = [f"A label is given from a probability of {' or '.join(thresholds)} up."]
        if term := classifier.regression:
            lines.append(
                f"Kernel ridge regression on {many(len(term.coefficients), 'row')}, with sharpness "
                f"{term.kernel.sharpness:g}. The inner layers weigh {term.kernel.share:.0%}."
            )
        return lines

    def idle_pile(self, classifier: SeveralLabels) -> str:
        return growth.idle_pile(classifier)
