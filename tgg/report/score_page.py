"""What `tgg score` shows: a short summary, and a page."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tgg.base.errors import some
from tgg.evaluation.trust import Record
from tgg.report.examples import (
    EXAMPLES,
    GROUPS,
    Example,
    examples_of,
    first_suspects,
    suspects_line,
)
from tgg.report.rendering import many, render, shortened

GENERATOR = "tgg score"
MOST_CLASSES = 1_000


def score_notes(figures: Record, kept: int, training_rows: int, passed_over: int) -> list[str]:
    """Which rows the figures rest on."""
    notes, unknown = [], figures["unknown"]
    if figures["test_rows_only"]:
        notes.append(
            f"The input has a split, so accuracy is on its {many(figures['rows'], 'test row')}."
        )
    if trained := figures["trained_on"]:
        notes.append(
            f"The model was trained on {trained:,} of the {many(figures['rows_read'], 'row')}, "
            f"and on {figures['trained_on_and_scored']:,} of those in the accuracy. "
            "Each is judged with itself left out."
        )
    if passed_over:
        notes.append(
            f"Not judged: {many(passed_over, 'training row')} without which nothing would stand "
            "for their classes. Score other rows of those classes."
        )
    if kept < training_rows:
        notes.append(
            f"The model keeps {kept:,} of its {many(training_rows, 'training row')}. If the input "
            "holds any of the others, they count as new rows, which flatters the model."
        )
    if unknown["rows"]:
        labels = some((shortened(own["label"]) for own in unknown["labels"]), 5)
        hint = unknown["labels"][0]["hint"] if len(unknown["labels"]) == 1 else ""
        notes.append(
            f"Not in the accuracy: {many(unknown['rows'], 'row')} with labels that the model "
            f"does not know: {labels}.{hint}"
        )
    return notes


def score_summary(figures: Record) -> str:
    lines = _accuracy_lines(figures) if figures["rows"] else ["Accuracy: not measured."]
    for own in figures["unknown"]["thresholds"]:
        if own["default"] and own["caught"] is not None:
            lost = "" if own["lost"] is None else f", and loses {own['lost']:.1f}% of known rows"
            lines.append(f"--unknown catches {own['caught']:.1f}% of unknown rows{lost}.")
    return "\n".join(lines + figures["notes"])


def _accuracy_lines(figures: Record) -> list[str]:
    low, high = figures["interval"]
    lines = [
        f"Accuracy: {figures['accuracy']:.1f}% (95% interval {low:.1f} to {high:.1f}), the mean "
        f"over {many(len(figures['classes']), 'class')}. "
        f"Of {many(figures['rows'], 'row')}, {figures['row_accuracy']:.1f}% are right."
    ]
    if hardest := [own for own in figures["classes"][:3] if own["taken_for"] is not None]:
        listed = ", ".join(f'"{shortened(own["name"])}" {own["accuracy"]:.1f}%' for own in hardest)
        pair = figures["confused"][0]
        lines += [
            f"Hardest: {listed}.",
            f'Most confused: "{shortened(pair["label"])}" is taken for '
            f'"{shortened(pair["taken_for"])}" in {many(pair["rows"], "row")}.',
        ]
    gap = figures["calibration"]["error"]
    lines.append(f"Probabilities differ from accuracy by {gap:.1f} points on average.")
    for own in figures["review"]:
        advice = "no threshold reaches it"
        if own["rows"]:
            advice = f"--review-below {own['threshold']:.4f} passes {own['share']:.1f}% of rows"
        lines.append(f"For {own['precision']}% precision: {advice}.")
    return [*lines, suspects_line(figures["strong_suspects"], figures["suspects"]) + "."]


def score_page(
    figures: Record,
    suspects: pd.DataFrame,
    mistakes: pd.DataFrame,
    strangers: Mapping[str, Sequence[Example]],
) -> bytes:
    """`mistakes` has the columns id, shown, label and guess. `strangers` is by unknown label."""
    pairs = []
    for pair in figures["confused"][:GROUPS]:
        own = (mistakes["label"] == pair["label"]) & (mistakes["guess"] == pair["taken_for"])
        pairs.append((pair, examples_of(mistakes[own].head(EXAMPLES))))
    return render(
        "score.html",
        generator=GENERATOR,
        f=figures,
        most_classes=MOST_CLASSES,
        pairs=pairs,
        doubted=first_suspects(suspects),
        strangers=[
            (own, strangers.get(own["label"], [])) for own in figures["unknown"]["labels"][:GROUPS]
        ],
    )
