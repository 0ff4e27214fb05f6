"""How sure a difference between two methods is: Student's t over test classes and seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

from tgg.core.base.vectors import Array
from tgg.project.studies.outcome import Outcome

COMPARED_SCORES = ("zsl", "hm", "accuracy")


class Gap(BaseModel):
    """A row's score less its reference's, with its 95% interval."""

    points: float
    interval: tuple[float, float] | None = None


class Variance(NamedTuple):
    of_mean: float
    freedom: float


def paired_gaps(runs: Sequence[Outcome], reference: Sequence[Outcome]) -> dict[str, Gap]:
    """The scores of `runs` less those of `reference`, paired by seed and averaged over seeds.

    Unseen classes, seen classes and seeds each add a variance, and the degrees of freedom are
    Welch and Satterthwaite's.
    """
    pairs, gaps = list(zip(runs, reference, strict=True)), {}
    for name in filter(runs[0].test_scores().__contains__, COMPARED_SCORES):
        having = [pair for pair in pairs if name in pair[0].test_scores()]
        by_seed = [a.test_scores()[name] - b.test_scores()[name] for a, b in having]
        kinds = {"zsl": [False], "accuracy": [True], "hm": [False, True]}[name]
        parts = [_of_classes(having, name, is_seen) for is_seen in kinds]
        if len(by_seed) > 1:
            parts.append(Variance(np.var(by_seed, ddof=1) / len(by_seed), len(by_seed) - 1))
        points = float(np.mean(by_seed))
        gaps[name] = Gap(points=round(points, 4), interval=_interval(points, parts))
    return gaps


def _interval(points: float, parts: list[Variance]) -> tuple[float, float] | None:
    if min(part.freedom for part in parts) < 1:  # One class has no spread.
        return None
    reach = 0.0
    if total := sum(part.of_mean for part in parts):
        freedom = total**2 / sum(part.of_mean**2 / part.freedom for part in parts)
        reach = float(stdtrit(freedom, 0.975) * total**0.5)
    return round(points - reach, 4), round(points + reach, 4)


def _of_classes(pairs: Sequence[tuple[Outcome, Outcome]], score: str, is_seen: bool) -> Variance:
    """What the seen or the unseen classes add. Seeds with the same test rows are averaged first."""
    moves = [_worth(a, score, is_seen) - _worth(b, score, is_seen) for a, b in pairs]
    truths = [ours.truth for ours, _ in pairs]
    if all(truth.has_same_rows(truths[0]) for truth in truths):
        moves, truths = [np.mean(moves, axis=0)], truths[:1]
    found = []
    for move, truth in zip(moves, truths, strict=True):
        rows, sums, squares = (
            np.bincount(truth.labels, weights, len(truth.seen)) for weights in (None, move, move**2)
        )
        if (count := int((among := (truth.seen == is_seen) & (rows > 0)).sum())) < 2:
            return Variance(0, 0)
        rows, means = rows[among], sums[among] / rows[among]
        # A few classes may agree by chance, but they cannot be surer than their rows allow.
        of_rows = np.mean((squares[among] / rows - means**2).clip(min=0) / rows)
        found.append((max(means.var(ddof=1), of_rows) / count, count - 1))
    return Variance(*np.mean(found, axis=0))


def _worth(outcome: Outcome, score: str, is_seen: bool) -> Array:
    """Each row's points if it is right, by the slope of the score along that kind's accuracy."""
    slope, found = 1.0, outcome.test_scores()
    if score == "hm":
        other = found["unseen" if is_seen else "seen"]
        slope = 2 * (other / max(found["unseen"] + found["seen"], 1e-9)) ** 2
    guesses = outcome.zsl if score == "zsl" else outcome.gzsl
    return 100 * slope * (guesses == outcome.truth.labels)
