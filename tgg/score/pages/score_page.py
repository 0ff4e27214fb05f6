"""What `tgg score` shows: a short summary, and a page."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tgg.core.base.errors import many, printable, some
from tgg.encoders.pixels import Scales
from tgg.score.measures.trust import Figures
from tgg.score.pages.examples import (
    EXAMPLES_A_GROUP,
    GROUPS_SHOWN,
    MOST_EXAMPLES_A_GROUP,
    Example,
    examples_of,
    first_suspects,
    suspects_line,
)
from tgg.score.pages.rendering import render, shortened

GENERATOR = "tgg score"
MOST_CLASSES_LISTED = 1_000


@dataclass(frozen=True)
class ScoreContext:
    """What was scored: the paths as they were given, and `thing`, the word for one row."""

    model: Path | None
    input: Path | None
    thing: str
    flags: list[str]
    scales: Scales = ()

    @property
    def names(self) -> dict[str, str]:
        model, source = (path and path.resolve().name for path in (self.model, self.input))
        named = {"model": model or "the model", "input": source or "the rows given"}
        return {"written_by": GENERATOR} | named

    def command(self, threshold: float | None = None, unknown_below: float | None = None) -> str:
        """The `tgg predict` command for these thresholds, to run where `tgg score` was run."""
        words = [] if threshold is None else ["--review-below", f"{threshold:.4f}"]
        words += [] if unknown_below is None else [f"--unknown-below={unknown_below:.4f}"]
        return self.line("predict", *words, "-o", "answers.csv")

    def line(self, command: str, *words: str, rows: str = "") -> str:
        """A command on the same model, and the same input unless `rows` names a file of ours."""
        paths = [str(self.model or "MODEL"), rows or str(self.input or "INPUT")]
        paths = [f"./{path}" if path.startswith("-") else path for path in paths]
        return shlex.join(["tgg", command, *paths, *([] if rows else self.flags), *words])


def score_notes(figures: Figures, undigested: int, passed_over: int) -> list[str]:
    """Notes on which rows were scored. `undigested` counts training rows that have no digest."""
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
            f"Not judged: {many(passed_over, 'training row')} that cannot be held out, as nothing "
            "else stands for their classes, or their groups are not kept whole. Score other rows."
        )
    if undigested:
        notes.append(
            f"An early release fitted this model, and kept no digest of "
            f"{many(undigested, 'training row')}. If the input holds any of those, they count as "
            "new rows, which flatters the model."
        )
    if unknown["rows"]:
        labels = some((shortened(entry["label"]) for entry in unknown["labels"]), 5)
        hint = unknown["labels"][0]["hint"] if len(unknown["labels"]) == 1 else ""
        notes.append(
            f"{many(unknown['rows'], 'row')} are of no class that the model knows: {labels}.{hint} "
            "They are not in the accuracy, but each that passes a threshold is a mistake."
        )
    counted = figures["rows"] + unknown["rows"] * (not figures["test_rows_only"])
    if (unfair := counted - figures["review_rows"]) > 0:
        notes.append(
            f"No promise rests on {many(unfair, 'row')} that were picked for labelling, or that "
            "the model has learned from: by their labels, by their groups' or as its pile."
        )
    return notes


def score_summary(figures: Figures, context: ScoreContext, verbose: bool) -> str:
    lines = [f"Read {many(figures['rows_read'], context.thing)}."]
    lines += _accuracy_lines(figures, context.thing)
    if verbose and figures["rows"]:
        gap = figures["calibration"]["error"]
        lines.append(f"Probabilities differ from accuracy by {gap:.1f} points on average.")
    lines += [_promise_line(promise, figures, context.thing) for promise in figures["review"]]
    for choice in figures["unknown"]["thresholds"]:
        if choice["default"] and (caught := choice["caught"]) is not None:
            lost = choice["lost"]
            cost = "" if lost is None else f", and loses {lost:.1f}% of known rows"
            lines.append(f"--unknown catches {caught:.1f}% of unknown rows{cost}.")
    lines.append(suspects_line(figures["strong_suspects"], figures["suspects"]) + ".")
    lines += figures["notes"]
    if best := _advised(figures):
        lines += [
            f"A threshold holds with 95% confidence, if these {context.thing}s were drawn at "
            "random from those that the model will meet. To mark the answers that need review:",
            f"\n    {context.command(best['threshold'])}\n",
        ]
    else:
        lines.append("Next: label more rows at random and score again, or teach it with tgg add.")
    return printable("\n".join(lines))


def _promise_line(promise: Figures, figures: Figures, thing: str) -> str:
    start, threshold = f"For {promise['precision']}% precision:", promise["threshold"]
    if not promise["rows"]:
        return f"{start} no threshold. {no_promise(promise, figures, thing)}"
    return f"{start} --review-below {threshold:.4f} passes {promise['share']:.1f}% of {thing}s."


def no_promise(promise: Figures, figures: Figures, thing: str) -> str:
    """Why a precision has no threshold, and what to do about it."""
    if (more := promise["more_rows"]) is None:
        return "Even the surest answers are too often wrong or unfamiliar: give it more examples."
    few = many(figures["review_rows"], thing)
    if not figures["review_rows"]:
        return f"Check at least {more:,} new {thing}s, drawn at random."
    return f"{few} cannot show it: check at least {more:,} more, drawn at random."


def _advised(figures: Figures) -> Figures | None:
    """The promise for 95% if there is one, and else for 90% or 99%."""
    return next((figures["review"][at] for at in (1, 0, 2) if figures["review"][at]["rows"]), None)


def _accuracy_lines(figures: Figures, thing: str) -> list[str]:
    if not figures["rows"]:
        return ["Accuracy: not measured."]
    low, high = figures["interval"]
    lines = [
        f"{figures['row_accuracy']:.1f}% of {many(figures['rows'], thing)} get the right class. "
        f"With each of {many(len(figures['classes']), 'class')} counting the same, accuracy is "
        f"{figures['accuracy']:.1f}% (95% interval {low:.1f} to {high:.1f})."
    ]
    if hardest := [entry for entry in figures["classes"][:3] if entry["taken_for"] is not None]:
        listed = (f'"{shortened(entry["name"])}" {entry["accuracy"]:.1f}%' for entry in hardest)
        pair = figures["confused"][0]
        lines += [
            f"Hardest: {', '.join(listed)}.",
            f'Most confused: "{shortened(pair["label"])}" is taken for '
            f'"{shortened(pair["taken_for"])}" in {many(pair["rows"], "row")}.',
        ]
    return lines


def score_page(
    figures: Figures,
    context: ScoreContext,
    suspects: pd.DataFrame,
    mistakes: pd.DataFrame,
    unknown_examples: Mapping[str, Sequence[Example]],
    sections: Sequence[object] = (),
) -> bytes:
    """The page as HTML. `unknown_examples` has a few rows of each label that the model lacks."""
    best, slipping = _advised(figures), mistakes[~mistakes["known"]]
    if best:
        slipping = slipping[slipping["fair"] & (slipping["trusted"] >= best["threshold"])]
    slipping = slipping.sort_values("confidence", ascending=False, kind="stable").head(
        MOST_EXAMPLES_A_GROUP
    )
    slipping = slipping.assign(remark=slipping["confidence"].map("{:.0%} sure".format))
    pairs, is_other = [], mistakes["known"].to_numpy(bool).copy()
    for pair in figures["confused"][:GROUPS_SHOWN]:
        alike = (mistakes["label"] == pair["label"]) & (mistakes["guess"] == pair["taken_for"])
        is_other &= ~alike.to_numpy(bool)
        pairs.append((pair, examples_of(mistakes[alike].head(MOST_EXAMPLES_A_GROUP))))
    unknown = figures["unknown"]["labels"][:GROUPS_SHOWN]
    return render(
        "score.html",
        context.scales,
        generator=GENERATOR,
        sections=sections,
        f=figures,
        context=context,
        best=best,
        no_promise=no_promise,
        slipping=examples_of(slipping, answer="guess"),
        mistakes=len(mistakes),
        most_classes=MOST_CLASSES_LISTED,
        pairs=pairs,
        others=examples_of(mistakes[is_other].head(MOST_CLASSES_LISTED), "label", "guess"),
        in_view=EXAMPLES_A_GROUP,
        doubted=first_suspects(suspects),
        unknown_examples=[(entry, unknown_examples.get(entry["label"], [])) for entry in unknown],
    )
