"""Scores of a model of several labels a row: the figures, two lists, a summary and a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tgg.base.errors import many, printable, some
from tgg.base.vectors import Array
from tgg.classifier.several.head import Several
from tgg.evaluation.label_scores import by_kind, doubted, each_label
from tgg.evaluation.suspects import count_strong
from tgg.evaluation.trust import Record
from tgg.report.examples import first_suspects, suspects_line
from tgg.report.rendering import render, shortened


@dataclass(frozen=True)
class Labelled:
    """`rows` has each one's `id`, what is `shown` of it, and whether it is `scored`, and `trained`
    on. `truth` and `shares` are (rows, labels).
    """

    classifier: Several
    rows: pd.DataFrame
    truth: Array
    shares: Array

    def figures(self, strangers: Mapping[str, int]) -> Record:
        """`strangers` counts the rows of each label that the model lacks."""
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
            "labels": sorted(labels, key=lambda own: (not own["rows"], own["f1"] or 0)),
            "unknown_labels": dict(strangers),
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


def labels_notes(figures: Record, thing: str) -> list[str]:
    notes = []
    if figures["rows"] < figures["rows_read"]:
        notes.append(f"The scores are on the {many(figures['rows'], f'test {thing}')}.")
    if trained := figures["trained_on"]:
        notes.append(f"The model was trained on {trained:,}. Each is judged with itself left out.")
    if None not in (own := figures["held_out"]["micro_f1"], figures["seen"]["micro_f1"]):
        notes.append(
            f"Micro F1 is {figures['seen']['micro_f1']:.1f}% on labels with training rows, and "
            f"{own:.1f}% on those known by name alone."
        )
    if strangers := figures["unknown_labels"]:
        notes.append(f"The model lacks {some(map(shortened, strangers))}: those are not scored.")
    return notes


def labels_summary(figures: Record, thing: str, verbose: bool = False) -> str:
    lines = [f"Read {many(figures['rows_read'], thing)}."]
    if figures["micro_f1"] is None:
        lines.append(
            "None of those scored has a label that the model knows, so F1 is not measured."
        )
    else:
        lines += [
            f"The model finds {figures['recall']:.1f}% of their labels, and "
            f"{figures['precision'] or 0:.1f}% of those that it gives are right. "
            f"{figures['row_accuracy']:.1f}% of {thing}s get exactly their labels.",
            f"Micro F1 {figures['micro_f1']:.1f}%, macro F1 {figures['macro_f1']:.1f}%, mean "
            f"average precision {figures['map']:.1f}%.",
        ]
        present = [own for own in figures["labels"] if own["rows"]]
        lines += ["Each label:" if verbose else "Hardest:"] + [
            f'  "{shortened(own["name"])}": precision {own["precision"] or 0:.0f}%, recall '
            f"{own['recall']:.0f}%, in {many(own['rows'], thing)}"
            for own in present[: None if verbose else 3]
        ]
    doubts = suspects_line(figures["strong_suspects"], figures["suspects"])
    lines.append(f"{doubts}, as missing or wrong. Next: check the first few, in suspects.csv.")
    return printable("\n".join(lines + labels_notes(figures, thing)))


def labels_page(
    figures: Record, suspects: pd.DataFrame, thing: str, more: Sequence[str] = (), **words: Any
) -> bytes:
    """`words` are the page's `title` and `generator`."""
    rows = [
        row._replace(label=row.label or None, answer=row.answer or None)
        for row in first_suspects(suspects)
    ]
    notes = [*labels_notes(figures, thing), *more]
    return render("labels.html", f=figures, doubted=rows, thing=thing, notes=notes, **words)
