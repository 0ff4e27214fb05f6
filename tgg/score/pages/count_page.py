"""What `tgg count` shows: a short summary, and a page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from tgg.core.base.errors import many, printable, some
from tgg.core.base.vectors import Array
from tgg.score.measures.changes import Change, changes
from tgg.score.measures.shares import FEWEST_CHECKED_ROWS, Shares
from tgg.score.pages.examples import GROUPS_SHOWN, Example
from tgg.score.pages.rendering import render, shortened
from tgg.score.pages.score_page import MOST_CLASSES_LISTED, ScoreContext

ROWS_TO_CHECK = 150
CLASSES_PRINTED, CLASSES_DRAWN, PARTS_DRAWN, CHANGES_LISTED, ROWS_OF_A_GROUP = 10, 20, 24, 30, 24


class Part(NamedTuple):
    """All the rows, or some. `answered` is the model's own count of each class."""

    name: str
    rows: int
    checked: int
    answered: Array
    shares: Shares

    @property
    def is_checked(self) -> bool:
        return not np.isnan(self.shares.low[0])


class StrangeGroup(NamedTuple):
    """Rows that are like one another and like no class, with the name of each one's part.

    `counts` has its rows in each part. Where they are a sample, each stands for `weight` rows.
    """

    examples: list[Example]
    parts: list[str]
    counts: Array
    weight: float


@dataclass(frozen=True)
class Counted:
    """`names` are the model's classes, that at `no_class`, and any that only the sample has.

    The column `by` divides the rows into `parts`, whose first `periods` are weeks or months.
    """

    names: list[str]
    no_class: int
    whole: Part
    parts: list[Part]
    by: str
    periods: int
    period: str
    typical: Callable[[int], list[Example]]
    groups: list[StrangeGroup]
    notes: list[str]

    @cached_property
    def order(self) -> list[int]:
        """The columns, largest first. That for no class is last, if any row has it."""
        share = self.whole.shares.share
        has_none = self.whole.answered[self.no_class] or share[self.no_class] > 0
        ranked = [at for at in np.argsort(-share, kind="stable").tolist() if at != self.no_class]
        return ranked + [self.no_class] * bool(has_none)

    @property
    def compared(self) -> list[Part]:
        return self.parts[: self.periods or None]

    @cached_property
    def class_changes(self) -> list[Change]:
        return self._changes(np.array([part.answered for part in self.compared]))

    @cached_property
    def rising_groups(self) -> dict[int, Change]:
        counts = np.array([group.counts[: len(self.compared)] for group in self.groups]).T
        found = self._changes(counts) if self.groups else []
        return {c.column: c for c in reversed(found) if c.inside > c.outside}

    @property
    def changes(self) -> list[str]:
        new = [
            f"A group that is like no class {self.in_words(change, self.groups[at].weight)}."
            for at, change in reversed(self.rising_groups.items())
        ]
        return new + [
            f'"{shortened(self.names[change.column])}" {self.in_words(change)}.'
            for change in self.class_changes
        ]

    def in_words(self, change: Change, weight: float = 1) -> str:
        inside, outside = (f"{weight * share:.1%}" for share in (change.inside, change.outside))
        name, is_up = shortened(self.parts[change.start].name), change.inside > change.outside
        if not self.periods:
            return f"is {inside} in {name}, against {outside} elsewhere"
        name = f"the week of {name}" if self.period == "week" else name
        if change.stop < self.periods:
            return f"is {inside} in {name}, against {outside} in the other {self.period}s"
        return f"{'rises' if is_up else 'falls'} from {outside} to {inside}, starting in {name}"

    def _changes(self, counts: Array) -> list[Change]:
        sizes = np.array([part.rows for part in self.compared])
        return changes(counts.astype(int), sizes, bool(self.periods)) if len(sizes) > 1 else []


def standing(counted: Counted, context: ScoreContext) -> str:
    """How far the figures can be trusted."""
    whole, thing = counted.whole, context.thing
    if whole.is_checked:
        return (
            f"Checked: the model's answers are corrected by {many(whole.checked, thing)} with "
            "labels. If those were drawn at random, each interval holds the true share among "
            f"these {thing}s 19 times in 20."
        )
    few = f" A sample of {whole.checked} is too small to check them." * bool(whole.checked)
    return (
        f"Unchecked: these are the model's own counts, and may be many points off.{few} To get "
        "intervals that can be quoted, label a random sample:"
    )


def commands(counted: Counted, context: ScoreContext) -> list[str]:
    by = [f"--by={counted.by}"] * bool(counted.by)
    return [
        context.line("next", "--random", "-n", str(ROWS_TO_CHECK), "-o", "sample.csv"),
        context.line("label", rows="sample.csv"),
        context.line("count", "--checked", "sample.csv", *by, "-o", "counts"),
    ]


def notes_of(counted: Counted) -> list[str]:
    whole, notes = counted.whole, list(counted.notes)
    share, low, _ = whole.shares
    rare = [counted.names[at] for at in counted.order if low[at] < share[at] / 3 or not share[at]]
    if whole.is_checked and rare:
        notes.append(
            "The sample is too small to say more than that these are rare: "
            f"{some(map(shortened, rare), 5)}."
        )
    if whole.is_checked and (loose := [part.name for part in counted.parts if not part.is_checked]):
        notes.append(
            f"The sample is too small to check {some(map(shortened, loose), 5)}, which takes "
            f"{FEWEST_CHECKED_ROWS} checked rows each. Those get the correction of the whole "
            "sample, and no interval."
        )
    return notes


def count_summary(counted: Counted, context: ScoreContext) -> str:
    whole = counted.whole
    first, table = counted.order[:CLASSES_PRINTED], []
    for at in (at for at in counted.order if at in first or at == counted.no_class):
        share, low, high = (100 * end[at] for end in whole.shares)
        interval = [f"{low:.1f} to {high:.1f}"] * whole.is_checked
        table.append([shortened(counted.names[at], 40), f"{share:.1f}%", *interval])
    titles = ["class", "share", "95% interval"][: len(table[0])]
    aligned = ["left", "right", "right"][: len(titles)]
    lines = [f"Counted {many(whole.rows, context.thing)}.", ""]
    lines += [tabulate(table, titles, disable_numparse=True, colalign=aligned), ""]
    if counted.changes:
        lines += [
            "More than noise, by the model's answers:",
            *(f"  {line}" for line in counted.changes[:5]),
        ]
    elif len(counted.compared) > 1:
        lines.append(f"No difference by {counted.period or counted.by} is more than noise.")
    if counted.groups:
        groups = many(min(len(counted.groups), GROUPS_SHOWN), "group")
        lines.append(f"The page shows {groups} of {context.thing}s that are like no class.")
    lines += [*notes_of(counted), standing(counted, context)]
    if not whole.is_checked:
        lines += ["", *(f"    {line}" for line in commands(counted, context)), ""]
    return printable("\n".join(lines))


def count_page(counted: Counted, context: ScoreContext) -> bytes:
    order, rising = counted.order, counted.rising_groups
    changed = [change.column for change in counted.class_changes]
    drawn = [*order[: CLASSES_DRAWN // 2], *changed[: CLASSES_DRAWN // 2], *order]
    drawn = sorted(list(dict.fromkeys(drawn))[:CLASSES_DRAWN], key=order.index)
    groups = [
        (
            round(len(group.examples) * group.weight),
            counted.in_words(rising[at], group.weight) if at in rising else "",
            [
                example._replace(remark=part * bool(counted.by))
                for example, part in zip(
                    group.examples[:ROWS_OF_A_GROUP], group.parts, strict=False
                )
            ],
        )
        for at, group in sorted(enumerate(counted.groups), key=lambda pair: pair[0] not in rising)
    ]
    largest = sorted(counted.parts, key=lambda part: -part.rows)[:PARTS_DRAWN]
    return render(
        "count.html",
        context.scales,
        generator="tgg count",
        c=counted,
        context=context,
        standing=standing(counted, context),
        commands=commands(counted, context),
        notes=notes_of(counted),
        listed=order[:MOST_CLASSES_LISTED],
        drawn=drawn,
        changed=changed,
        changes=counted.changes[:CHANGES_LISTED],
        parts=counted.compared if counted.periods else largest,
        groups=groups[:GROUPS_SHOWN],
        times=_times([part.name for part in counted.compared]) if counted.periods else [],
        ceiling=_ceiling,
    )


def _times(names: list[str]) -> Array:
    """Each period's place on an axis from 0 to 1. One that has no rows leaves a gap."""
    steps = np.array(names, "datetime64").astype(np.int64)
    return (steps - steps[0]) / max(steps[-1] - steps[0], 1)


def _ceiling(parts: list[Part], columns: list[int]) -> float:
    """A round share above all those that a chart shows."""
    highest = max(np.fmax(part.shares.share, part.shares.high)[columns].max() for part in parts)
    return max(1, np.ceil(50 * highest)) / 50
