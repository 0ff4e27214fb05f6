"""What `tgg score` shows: a short summary, and a page."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tgg.core.base.errors import many, printable, some
from tgg.encoders.pixels import Scales
from tgg.score.measures.trust import Record
from tgg.score.pages.examples import (
    EXAMPLES,
    GROUPS,
    Example,
    examples_of,
    first_suspects,
    suspects_line,
)
from tgg.score.pages.rendering import render, shortened

GENERATOR = "tgg score"
MOST_CLASSES = 1_000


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
        """To run where `tgg score` was run."""
        paths = [str(self.model or "MODEL"), str(self.input or "INPUT")]
        words = [
            "tgg",
            "predict",
            *("./" * own.startswith("-") + own for own in paths),
            *self.flags,
        ]
        words += [] if threshold is None else ["--review-below", f"{threshold:.4f}"]
        words += [] if unknown_below is None else [f"--unknown-below={unknown_below:.4f}"]
        return shlex.join([*words, "-o", "answers.csv"])


def score_notes(figures: Record, undigested: int, passed_over: int) -> list[str]:
    """Which rows the figures rest on. `undigested` counts training rows that cannot be known."""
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
        labels = some((shortened(own["label"]) for own in unknown["labels"]), 5)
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


def score_summary(figures: Record, call: ScoreContext, verbose: bool) -> str:
    lines = [f"Read {many(figures['rows_read'], call.thing)}."]
    lines += (
        _accuracy_lines(figures, call.thing) if figures["rows"] else ["Accuracy: not measured."]
    )
    if verbose and figures["rows"]:
        gap = figures["calibration"]["error"]
        lines.append(f"Probabilities differ from accuracy by {gap:.1f} points on average.")
    lines += [promise_of(own, figures, call.thing) for own in figures["review"]]
    for own in figures["unknown"]["thresholds"]:
        if own["default"] and own["caught"] is not None:
            lost = "" if own["lost"] is None else f", and loses {own['lost']:.1f}% of known rows"
            lines.append(f"--unknown catches {own['caught']:.1f}% of unknown rows{lost}.")
    lines += [
        suspects_line(figures["strong_suspects"], figures["suspects"]) + ".",
        *figures["notes"],
    ]
    if best := _advised(figures):
        lines += [
            f"A threshold holds with 95% confidence, if these {call.thing}s were drawn at random "
            "from those that the model will meet. To mark the answers that need review:",
            f"\n    {call.command(best['threshold'])}\n",
        ]
    else:
        lines.append("Next: label more rows at random and score again, or teach it with tgg add.")
    return printable("\n".join(lines))


def promise_of(own: Record, figures: Record, thing: str) -> str:
    text = f"For {own['precision']}% precision: "
    if own["rows"]:
        text += f"--review-below {own['threshold']:.4f} passes {own['share']:.1f}% of {thing}s."
    else:
        text += f"no threshold. {no_promise(own, figures, thing)}"
    return text


def no_promise(own: Record, figures: Record, thing: str) -> str:
    if own["more_rows"] is None:
        return "Even the surest answers are too often wrong or unfamiliar: give it more examples."
    few = many(figures["review_rows"], thing)
    if not figures["review_rows"]:
        return f"Check at least {own['more_rows']:,} new {thing}s, drawn at random."
    return f"{few} cannot show it: check at least {own['more_rows']:,} more, drawn at random."


def _advised(figures: Record) -> Record | None:
    """The promise for 95% if there is one, and else for 90% or 99%."""
    return next((own for at in (1, 0, 2) if (own := figures["review"][at])["rows"]), None)


def _accuracy_lines(figures: Record, thing: str) -> list[str]:
    low, high = figures["interval"]
    lines = [
        f"{figures['row_accuracy']:.1f}% of {many(figures['rows'], thing)} get the right class. "
        f"With each of {many(len(figures['classes']), 'class')} counting the same, accuracy is "
        f"{figures['accuracy']:.1f}% (95% interval {low:.1f} to {high:.1f})."
    ]
    if hardest := [own for own in figures["classes"][:3] if own["taken_for"] is not None]:
        listed = ", ".join(f'"{shortened(own["name"])}" {own["accuracy"]:.1f}%' for own in hardest)
        pair = figures["confused"][0]
        lines += [
            f"Hardest: {listed}.",
            f'Most confused: "{shortened(pair["label"])}" is taken for '
            f'"{shortened(pair["taken_for"])}" in {many(pair["rows"], "row")}.',
        ]
    return lines


def score_page(
    figures: Record,
    call: ScoreContext,
    suspects: pd.DataFrame,
    mistakes: pd.DataFrame,
    strangers: Mapping[str, Sequence[Example]],
) -> bytes:
    """`mistakes` has the columns of `Judged`'s, with names. `strangers` is by unknown label."""
    best, slipping = _advised(figures), mistakes[~mistakes["known"]]
    if best:
        slipping = slipping[slipping["fair"] & (slipping["trusted"] >= best["threshold"])]
    slipping = slipping.sort_values("confidence", ascending=False, kind="stable").head(GROUPS)
    slipping = slipping.assign(remark=slipping["confidence"].map("{:.0%} sure".format))
    pairs = []
    for pair in figures["confused"][:GROUPS]:
        own = (mistakes["label"] == pair["label"]) & (mistakes["guess"] == pair["taken_for"])
        pairs.append((pair, examples_of(mistakes[own].head(EXAMPLES))))
    return render(
        "score.html",
        call.scales,
        generator=GENERATOR,
        f=figures,
        call=call,
        best=best,
        no_promise=no_promise,
        slipping=examples_of(slipping, answer="guess"),
        mistakes=len(mistakes),
        most_classes=MOST_CLASSES,
        pairs=pairs,
        doubted=first_suspects(suspects),
        strangers=[
            (own, strangers.get(own["label"], [])) for own in figures["unknown"]["labels"][:GROUPS]
        ],
    )
