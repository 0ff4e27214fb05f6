"""The summary and the page for a model of several labels a row."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tgg.core.base.errors import many, printable, some
from tgg.score.measures.trust import Figures
from tgg.score.pages.examples import first_suspects, suspects_line
from tgg.score.pages.rendering import render, shortened


def labels_notes(figures: Figures, thing: str) -> list[str]:
    notes = []
    if figures["rows"] < figures["rows_read"]:
        notes.append(f"The scores are on the {many(figures['rows'], f'test {thing}')}.")
    if trained := figures["trained_on"]:
        notes.append(f"The model was trained on {trained:,}. Each is judged with itself left out.")
    seen, by_name = figures["seen"]["micro_f1"], figures["held_out"]["micro_f1"]
    if None not in (seen, by_name):
        notes.append(
            f"Micro F1 is {seen:.1f}% on labels with training rows, and {by_name:.1f}% on those "
            "known by name alone."
        )
    if unknown := figures["unknown_labels"]:
        notes.append(f"The model lacks {some(map(shortened, unknown))}: those are not scored.")
    return notes


def labels_summary(figures: Figures, thing: str, verbose: bool = False) -> str:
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
        present = [label for label in figures["labels"] if label["rows"]]
        lines += ["Each label:" if verbose else "Hardest:"] + [
            f'  "{shortened(label["name"])}": precision {label["precision"] or 0:.0f}%, recall '
            f"{label['recall']:.0f}%, in {many(label['rows'], thing)}"
            for label in present[: None if verbose else 3]
        ]
    doubts = suspects_line(figures["strong_suspects"], figures["suspects"])
    lines.append(f"{doubts}, as missing or wrong. Next: check the first few, in suspects.csv.")
    return printable("\n".join(lines + labels_notes(figures, thing)))


def labels_page(
    figures: Figures, suspects: pd.DataFrame, thing: str, more: Sequence[str] = (), **words: Any
) -> bytes:
    """The page as HTML. `more` are further notes, and `words` its `title` and `generator`."""
    notes, doubted = [*labels_notes(figures, thing), *more], first_suspects(suspects)
    return render("labels.html", f=figures, doubted=doubted, thing=thing, notes=notes, **words)
