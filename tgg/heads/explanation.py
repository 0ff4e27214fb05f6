"""Why a row gets its answer, as figures and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tgg.core.base.errors import printable
from tgg.core.base.vectors import Array, largest, softmax

MOST_ROWS_SHOWN, ROW_WEIGHT_SHARPNESS = 5, 20.0
RestsOn = list[tuple[str, str, float]]


@dataclass(frozen=True)
class Explanation:
    """Why one row gets its answer. `str` gives it as text.

    `nearest` is (class, probability, cosine), likeliest first, and empty for a blank row.

    `parts` maps each part of the score to its value for those classes. A class's parts sum to its
    logit, so the sums fall in the order shown.
    `rests_on` is (training row's id, its class, weight), and empty where the prototype decides.
    `attributes` is (attribute, first class's value, second's, evidence for the first).
    `words` is (word of the text, evidence for the first class against the second).
    The rest is the head's wording: the `answer`, the `heading` of the first table, and `remarks`.
    """

    nearest: list[tuple[str, float, float]] = field(default_factory=list)
    attributes: list[tuple[str, str, str, float]] = field(default_factory=list)
    parts: dict[str, list[float]] = field(default_factory=dict)
    rests_on: RestsOn = field(default_factory=list)
    answer: str = "it is blank, and gets no answer."
    heading: str = ""
    remarks: Sequence[str] = ()
    words: Sequence[tuple[str, float]] = ()

    def __str__(self) -> str:
        paragraphs = [self.answer]
        if self.nearest:
            parts = zip(*self.parts.values(), strict=True)
            rows = [[*row, sum(p), *p] for row, p in zip(self.nearest, parts, strict=True)]
            titles = [self.heading, "probability", "cosine", "score"]
            paragraphs += [_table(rows, titles + [f"from {name}" for name in self.parts], 1)]
        paragraphs += self.remarks
        if self.rests_on:
            paragraphs += [_table(self.rests_on, ["rests on training row", "class", "weight"], 2)]
        if self.words:
            paragraphs += [_table(self.words, ["word", "evidence against the next class"], 1)]
        if self.attributes:
            first_two = [*(name for name, *_ in self.nearest), "second"][:2]
            paragraphs += [_table(self.attributes, ["attribute", *first_two, "evidence"], 3)]
        return "\n\n".join(paragraphs)


def strongest_rows(ids: Array, cosines: Array, name: str) -> RestsOn:
    """Of the training rows of class `name`, the few that are most like the row."""
    if not len(ids):
        return []
    (found,), (weights,) = largest(softmax(ROW_WEIGHT_SHARPNESS * cosines)[None], MOST_ROWS_SHOWN)
    return [(str(key), name, w) for key, w in zip(ids[found], weights.tolist(), strict=True)]


def _table(rows: Sequence[Sequence[Any]], titles: list[str], text_columns: int) -> str:
    from tabulate import tabulate

    cells = [[printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    return tabulate(cells, titles, floatfmt=".3f", disable_numparse=list(range(text_columns)))
