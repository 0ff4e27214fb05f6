"""`tgg score` for a model of several labels a row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.vectors import Array
from tgg.encoders.encoders import Runtime
from tgg.heads.several.build.classifier import SeveralLabels
from tgg.read.samples.blanks import Blanks
from tgg.read.samples.labelled import read_labelled
from tgg.read.samples.labels import BLANK, marks_of, names_in
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import class_finder
from tgg.score.measures.label_scores import by_kind, doubted, each_label
from tgg.score.measures.suspects import count_strong
from tgg.score.measures.trust import Figures
from tgg.score.pages.examples import shown_of
from tgg.score.pages.labels_page import labels_page, labels_summary
from tgg.score.pages.rendering import shortened
from tgg.score.pages.score_page import GENERATOR
from tgg.score.scores import Scores, context_of


@dataclass(frozen=True)
class Labelled:
    """Labelled rows with a model's probabilities for them. `truth` and `shares` are (rows, labels).

    The table `rows` has each one's `id`, what is `shown` of it, whether it is `scored`, and whether
    the model was `trained` on it.
    """

    classifier: SeveralLabels
    rows: pd.DataFrame
    truth: Array
    shares: Array

    def figures(self, unknown: Mapping[str, int]) -> Figures:
        """What scores.json holds. `unknown` counts the rows of each label that the model lacks."""
        scored, model, suspects = self.rows["scored"].to_numpy(), self.classifier, self.suspects
        truth, shares = self.truth[scored], self.shares[scored]
        given = model.decision(shares, model.everyone)[0]
        labels = each_label(model.names, truth, shares, given)
        exact = round(100 * float((given == truth).all(axis=1).mean()), 2) if len(truth) else None
        return by_kind(labels, model.counts > 0) | {
            "row_accuracy": exact,
            "rows": len(truth),
            "rows_read": len(scored),
            "trained_on": int(self.rows["trained"].sum()),
            "labels": sorted(labels, key=lambda label: (not label["rows"], label["f1"] or 0)),
            "unknown_labels": dict(unknown),
            "suspects": len(suspects),
            "strong_suspects": count_strong(suspects),
        }

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """`label` is one that is probably wrong, and `suggested` one that is probably missing."""
        found = doubted(self.truth, self.shares)
        names, has = np.array(self.classifier.names, object)[found["label"]], found["has"]
        return self.rows.iloc[found["row"]].assign(
            label=np.where(has, names, ""),
            suggested=np.where(has, "", names),
            doubt=found["doubt"].to_numpy(),
        )

    def mistakes(self) -> pd.DataFrame:
        model = self.classifier
        given, confidence = model.decision(self.shares, model.everyone)
        wrong = (given != self.truth).any(axis=1) & self.rows["scored"].to_numpy()
        cells = {"label": model.cells(self.truth[wrong]), "guess": model.cells(given[wrong])}
        return self.rows[wrong].assign(**cells, confidence=confidence[wrong])


def score_labels(
    classifier: SeveralLabels, runtime: Runtime, source: Any, labels: Any, model: Path | None
) -> Scores:
    names, context = classifier.names, context_of(classifier.encoding, runtime, source, model)
    find, unknown, parts, unanswered, count = class_finder(names), Counter[str](), [], 0, 0
    sides = {
        is_test: Blanks(classifier.encoding, classifier.evidence.kept, what)
        for is_test, what in ((False, "row"), (True, "test row"))
    }
    for batch in read_labelled(source, classifier.encoding, runtime, names, labels):
        unanswered += batch.labels.count("")
        if not len(batch := batch.answered()):
            continue
        limits.check_labels(batch.place, count := count + len(batch), len(names))
        unknown.update(n for c in batch.labels for n in names_in(c, find) if find(n) is None)
        shares, trained = classifier.fair_probabilities(unlabelled_rows(batch))
        shown = {"id": list(batch.ids), "shown": shown_of(batch)}
        rows = pd.DataFrame(shown, dtype=object).assign(trained=trained, split=batch.splits or "")
        rows["blank"] = [cell == BLANK for cell in batch.labels]
        for is_test, side in rows.groupby(rows["split"] == "test"):
            sides[bool(is_test)].see(batch.take(side.index))
        parts.append((rows, marks_of(batch.labels, names) > 0, shares))
    place = context.names["input"]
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
    figures: Figures = context.names | labelled.figures(unknown)
    suspects = labelled.suspects
    title = ", scored on ".join(shortened(figures[key]) for key in ("model", "input"))
    words = {"title": title, "generator": GENERATOR, "scales": context.scales}
    page = partial(labels_page, figures, suspects, context.thing, (), **words)
    summary, mistakes = partial(labels_summary, figures, context.thing), labelled.mistakes()
    return Scores(context, figures, figures["micro_f1"], suspects, mistakes, summary, page)
