"""`tgg score`: how a model does on labelled rows, and when to trust it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base.errors import TggError, did_you_mean, warn
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.judging import Batch, judge
from tgg.read.samples.labelled import read_labelled
from tgg.read.samples.samples import Samples, class_finder, pile_label
from tgg.score.measures.scorecard import UNKNOWN_LABEL, scorecard
from tgg.score.measures.suspects import count_strong
from tgg.score.pages.examples import (
    GROUPS_SHOWN,
    MOST_EXAMPLES_A_GROUP,
    Example,
    shown_of,
    with_names,
)
from tgg.score.pages.score_page import score_notes, score_page, score_summary
from tgg.score.scores import Scores, context_of

UNKNOWN_LABELS_WITH_EXAMPLES = 1_000


def score_model(
    classifier: Classifier, runtime: Runtime, source: Any, labels: Any, model: Path | None
) -> Scores:
    names, evidence, known = classifier.names, classifier.evidence, _Labels(classifier.names)
    context = context_of(classifier.encoding, runtime, source, model)
    batches = read_labelled(source, classifier.encoding, runtime, names, labels)
    with classifier.sharing_cores():
        judged = judge(classifier, known.numbered(batches, context.names["input"]))
    figures = scorecard(judged.verdicts, names, classifier.unknown_below, classifier.tells_unknown)
    figures["unknown"]["labels"] = known.unknown()
    figures |= {"suspects": len(judged.suspects), "strong_suspects": count_strong(judged.suspects)}
    undigested = evidence.size - len(evidence.kept) - len(evidence.rest.digests)
    figures["notes"] = score_notes(figures, undigested, judged.passed_over)
    figures, suspects = context.names | figures, with_names(judged.suspects, names)
    wrong = judged.mistakes  # Rows of no class are listed whatever their split.
    wrong = wrong[
        wrong["is_test"] | (wrong["label"] == UNKNOWN_LABEL) | (not figures["test_rows_only"])
    ]
    wrong = wrong.assign(fair=wrong["fair"] & (wrong["is_test"] | (not figures["test_rows_only"])))
    wrong = with_names(wrong, names).assign(known=wrong["label"] != UNKNOWN_LABEL)
    wrong = wrong.assign(label=wrong["label"].where(wrong["known"], wrong["given"]))
    summary = partial(score_summary, figures, context)
    page = partial(score_page, figures, context, suspects, wrong, known.examples)
    return Scores(context, figures, figures["accuracy"], suspects, wrong, summary, page)


class _Labels:
    """Turns labels into class numbers, and keeps count of those that the model does not know."""

    def __init__(self, names: list[str]) -> None:
        self.names, self._find = names, class_finder(names)
        self.examples: dict[str, list[Example]] = {}
        self._counts: Counter[str] = Counter()
        self.blank = 0

    def numbered(self, batches: Iterable[Samples], place: str) -> Iterator[Batch]:
        found = False
        for batch in filter(len, map(self._labelled, batches)):
            numbers = {label: self._find(label) for label in set(batch.labels)}
            shown = shown_of(batch)
            for row, label in enumerate(batch.labels):
                if numbers[label] is None:
                    self._note(label, Example(batch.ids[row], shown[row]))
            columns = {
                "id": pd.Series(list(batch.ids), dtype=object),
                "shown": pd.Series(shown, dtype=object),
                "label": [
                    UNKNOWN_LABEL if n is None else n for n in map(numbers.get, batch.labels)
                ],
                "given": pd.Series(batch.labels, dtype=object),
                "picked": batch.picked,
                "is_test": [side == "test" for side in batch.splits] or False,
            }
            found = True
            yield pd.DataFrame(columns), batch.as_rows(np.array(columns["label"]))
        if not found:
            raise TggError(
                f"{place}: every label is blank, so nothing can be scored. Fill some in."
            )
        if self.blank:
            warn(f"{place}: {self.blank:,} rows have no label, and are not scored.")

    def _labelled(self, batch: Samples) -> Samples:
        self.blank += batch.labels.count("")
        return batch.answered() if self.blank else batch

    def unknown(self) -> list[dict[str, Any]]:
        def hint(at: int, label: str) -> str:
            return (
                "" if at >= GROUPS_SHOWN or pile_label(label) else did_you_mean(label, self.names)
            )

        return [
            {"label": label, "rows": rows, "hint": hint(at, label)}
            for at, (label, rows) in enumerate(self._counts.most_common())
        ]

    def _note(self, label: str, example: Example) -> None:
        self._counts[label] += 1
        is_wanted = label in self.examples or len(self.examples) < UNKNOWN_LABELS_WITH_EXAMPLES
        if is_wanted and self._counts[label] <= MOST_EXAMPLES_A_GROUP:
            self.examples.setdefault(label, []).append(example)
