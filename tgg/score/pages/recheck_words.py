"""The sections that `tgg score --review-below` and `--against` add to the summary and the page."""

from typing import NamedTuple

import pandas as pd

from tgg.core.base.errors import many
from tgg.score.measures.rechecks import BETTER, FAILS, HOLDS, NOISE, UNSURE, WORSE
from tgg.score.measures.trust import Figures
from tgg.score.pages.examples import MOST_EXAMPLES_A_GROUP, Example, examples_of

VERDICT_WORDS = {
    HOLDS: "It holds for a precision of {}, with 95% confidence.",
    UNSURE: "These rows cannot tell whether it holds for {}: check more.",
    FAILS: "It does not hold for {}.",
}
COMPARISON_WORDS = {
    BETTER: "This model is better than {} by more than noise",
    WORSE: "This model is worse than {} by more than noise",
    NOISE: "The difference from {} is within noise",
}


class Section(NamedTuple):
    title: str
    lines: list[str]
    examples: list[Example]


def threshold_section(found: Figures, thing: str, left_out: int) -> Section:
    lines = [f"No {thing} passes it, so nothing is measured."]
    if found["passed"]:
        low, high = found["interval"]
        lines = [
            f"{found['passed']:,} of {many(found['rows'], thing)} pass it, and "
            f"{found['measured']:.1f}% of those are right (95% interval {low:.1f} to {high:.1f})."
        ]
        for verdict, words in VERDICT_WORDS.items():
            if levels := [f"{p}%" for p, said in found["verdicts"].items() if said == verdict]:
                lines.append(words.format(levels[-1] if verdict == HOLDS else " or ".join(levels)))
    unfair = f"Left out: {many(left_out, thing)} that were picked, or that the model learned from."
    return Section(f"--review-below {found['threshold']:g}", lines + [unfair] * bool(left_out), [])


def comparison_section(found: Figures, thing: str, changed: pd.DataFrame) -> Section:
    lines = [
        f"{COMPARISON_WORDS[found['verdict']].format(found['model'])}: "
        f"{found['row_accuracy']:.1f}% right against {found['row_accuracy_before']:.1f}%, on "
        f"{many(found['rows'], thing)} that neither learned (p = {found['p']:.2g}).",
        f"changed.csv lists the {many(len(changed), 'answer')} that changed: "
        f"{found['fixed']:,} became right, and {found['broken']:,} wrong.",
    ]
    if left_out := found["left_out"]:
        lines.append(
            f"Left out: {many(left_out, thing)} that were picked, learned from, or copies."
        )
    shown = changed.sort_values("right", kind="stable").head(MOST_EXAMPLES_A_GROUP)
    shown = shown.assign(remark="was " + shown["answer_before"].replace("", "no label"))
    return Section(f"Against {found['model']}", lines, examples_of(shown, "label", "answer"))
