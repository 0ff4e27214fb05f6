"""`tgg score` for a model of several labels a row."""

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.api.scoring import call_of, write_scores
from tgg.base import limits
from tgg.base.errors import TggError, warn
from tgg.classifier.classifier import Classifier
from tgg.classifier.several.head import Several
from tgg.encoders.encoders import Runtime
from tgg.readers.samples.blanks import Blanks
from tgg.readers.samples.labelled import read_labelled
from tgg.readers.samples.labels import BLANK, marks_of, names_in
from tgg.readers.samples.pile import unlabelled_rows
from tgg.readers.samples.samples import class_finder
from tgg.report.examples import SUSPECT_COLUMNS, listed_mistakes, shown_of
from tgg.report.labels_page import Labelled, labels_page, labels_summary
from tgg.report.rendering import shortened
from tgg.report.score_page import GENERATOR, Call


class LabelScores:
    """As `Scores`, with micro F1 as its `accuracy`."""

    def __init__(self, labelled: Labelled, strangers: Counter[str], call: Call) -> None:
        self.figures: dict[str, Any] = call.names | labelled.figures(strangers)
        self.accuracy: float | None = self.figures["micro_f1"]
        self._suspects, self._thing = labelled.suspects, call.thing
        self._scales = call.scales
        self.suspects = self._suspects[SUSPECT_COLUMNS].reset_index(drop=True)
        self.mistakes = listed_mistakes(labelled.mistakes())

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, verbose: bool = False) -> str:
        return labels_summary(self.figures, self._thing, verbose)

    def write(self, folder: str | PathLike[str], force: bool = False) -> Path:
        title = ", scored on ".join(shortened(self.figures[key]) for key in ("model", "input"))
        words = {"title": title, "generator": GENERATOR, "scales": self._scales}
        page = labels_page(self.figures, self._suspects, self._thing, (), **words)
        return write_scores(self, folder, page, force)


def score_labels(
    classifier: Classifier, runtime: Runtime, source: Any, labels: Any, model: Path | None
) -> LabelScores:
    assert isinstance(classifier, Several)
    names, call = classifier.names, call_of(classifier, runtime, source, model)
    find, strangers, parts, unanswered, count = class_finder(names), Counter[str](), [], 0, 0
    sides = {
        is_test: Blanks(classifier.encoding, classifier.evidence.kept, what)
        for is_test, what in ((False, "row"), (True, "test row"))
    }
    for batch in read_labelled(source, classifier.encoding, runtime, names, labels):
        unanswered += batch.labels.count("")
        if not len(batch := batch.answered()):
            continue
        limits.check_labels(batch.place, count := count + len(batch), len(names))
        strangers.update(n for c in batch.labels for n in names_in(c, find) if find(n) is None)
        shares, trained = classifier.fair_probabilities(unlabelled_rows(batch))
        shown = {"id": list(batch.ids), "shown": shown_of(batch)}
        rows = pd.DataFrame(shown, dtype=object).assign(trained=trained, split=batch.splits or "")
        rows["blank"] = [cell == BLANK for cell in batch.labels]
        for is_test, side in rows.groupby(rows["split"] == "test"):
            sides[bool(is_test)].see(batch.take(side.index))
        parts.append((rows, marks_of(batch.labels, names) > 0, shares))
    place = call.names["input"]
    for is_test, blanks in sides.items():
        if blanks.are_unanswered(place):
            warn(f"{place}: {blanks.note}")
            for at, (rows, marks, shares) in enumerate(parts):
                stay = ~(rows["blank"] & ((rows["split"] == "test") == is_test)).to_numpy()
                parts[at] = rows[stay], marks[stay], shares[stay]
    if not any(len(rows) for rows, _, _ in parts):
        raise TggError(f"{place}: no row is answered, so nothing can be scored.")
    if unanswered:
        warn(f"{place}: {unanswered:,} rows are not answered, and are not scored.")
    tables, truth, shares_of_all = zip(*parts, strict=True)
    rows = pd.concat(tables, ignore_index=True)
    rows["scored"] = (marked := rows["split"] == "test") | (not marked.any())
    labelled = Labelled(classifier, rows, np.concatenate(truth), np.concatenate(shares_of_all))
    return LabelScores(labelled, strangers, call)
