"""Scoring, shared by every method: rankings, accuracies and the offset against seen classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tgg.core.base.progress import progress
from tgg.core.base.vectors import Array, blocks, largest

# From (rows, features) to (rows, classes); a higher score is a likelier class.
Scorer = Callable[[Array], Array]
Metrics = dict[str, Any]
# Offsets whose harmonic mean is within this many points of the best count as equally good.
OFFSET_TOLERANCE = 0.5


@dataclass(frozen=True)
class Ranking:
    """Each row's best seen classes and best unseen classes, with their scores, best first."""

    seen: Array
    seen_index: Array
    seen_scores: Array
    unseen_index: Array
    unseen_scores: Array

    def take(self, rows: Any) -> "Ranking":
        return Ranking(self.seen, *(part[rows] for part in list(vars(self).values())[1:]))

    def among_all(self, offset: float, count: int = 1) -> Array:
        """Each row's best classes of either kind, once `offset` is taken from the seen ones."""
        index = np.hstack([self.seen_index, self.unseen_index])
        scores = np.hstack([self.seen_scores - offset, self.unseen_scores])
        return np.take_along_axis(index, largest(scores, count)[0], axis=1)


def by_cosine(prototypes: Array) -> Scorer:
    """Score by the cosine to each prototype. Rows and prototypes must have unit length."""
    return lambda rows: rows @ prototypes.T


def rank(scorer: Scorer, features: Array, seen: Array, count: int = 1) -> Ranking:
    parts = progress(list(blocks(len(features), len(seen))), "scoring")
    return joined([ranked(scorer(features[block]), seen, count) for block in parts], seen)


def joined(rankings: list[Ranking], seen: Array) -> Ranking:
    rankings = rankings or [ranked(np.empty((0, len(seen))), seen)]
    parts = zip(*(list(vars(ranking).values())[1:] for ranking in rankings), strict=True)
    return Ranking(seen, *map(np.concatenate, parts))


def ranked(scores: Array, seen: Array, count: int = 1) -> Ranking:
    halves = (_best(scores, np.flatnonzero(half), count) for half in (seen, ~seen))
    return Ranking(seen, *(part for half in halves for part in half))


def _best(scores: Array, classes: Array, count: int) -> tuple[Array, Array]:
    if not len(classes):
        return np.full((len(scores), 1), -1), np.full((len(scores), 1), -np.inf)
    index, values = largest(scores.take(classes, axis=1), count)
    return classes[index], values


def class_weights(labels: Array) -> Array:
    """Row weights that sum to one and weigh every class that is present the same."""
    counts = np.bincount(labels)
    return 1 / (counts[labels] * np.count_nonzero(counts))


def class_accuracy(labels: Array, right: Array, classes: int = 0) -> tuple[Array, Array]:
    """Each class's number of rows, and the share of them that are right, or 0 if it has none."""
    rows = np.bincount(labels, minlength=classes)
    return rows, np.bincount(labels, right, classes) / rows.clip(1)


def accuracy(guesses: Array, labels: Array, where: Array) -> float:
    """The mean over classes, in percent, of rows with their label among their guesses."""
    if not where.any():
        return float("nan")
    right = (guesses[where] == labels[where, None]).any(axis=1)
    rows, shares = class_accuracy(labels[where], right)
    return float(100 * shares[rows > 0].mean())


def harmonic_mean(unseen: Any, seen: Any) -> Any:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


def summarise(ranking: Ranking, labels: Array, offset: float, top: int = 1) -> Metrics:
    """Accuracy on seen rows and on unseen rows, among classes of their kind and among all."""
    is_seen = ranking.seen[labels]
    guesses = ranking.among_all(offset, top)
    unseen, seen = accuracy(guesses, labels, ~is_seen), accuracy(guesses, labels, is_seen)
    return {
        "zsl": accuracy(ranking.unseen_index[:, :top], labels, ~is_seen),
        "gzsl": {"unseen": unseen, "seen": seen, "hm": float(harmonic_mean(unseen, seen))},
        "seen_only": accuracy(ranking.seen_index[:, :top], labels, is_seen),
    }


def headline(ranking: Ranking, labels: Array, offset: float) -> dict[str, float]:
    scores = summarise(ranking, labels, offset)
    return {"zsl": scores["zsl"], "hm": scores["gzsl"]["hm"]}


def trade_off(ranking: Ranking, labels: Array) -> tuple[Array, Array, Array]:
    """Every offset at which a row changes sides, with the unseen and seen accuracy from there."""
    is_seen = ranking.seen[labels]
    weights = np.empty(len(labels))
    for half in (is_seen, ~is_seen):
        weights[half] = 100 * class_weights(labels[half])
    margins = ranking.seen_scores[:, 0] - ranking.unseen_scores[:, 0]
    order = np.argsort(margins, kind="stable")
    gained = (weights * (ranking.unseen_index[:, 0] == labels))[order].cumsum()
    lost = (weights * (ranking.seen_index[:, 0] == labels))[order].cumsum()
    return margins[order], gained, lost[-1] - lost


def trade_off_curve(ranking: Ranking, labels: Array, points: int | None = 200) -> Array:
    """(points, 2): unseen against seen accuracy as the offset rises. Empty without both kinds."""
    if not has_both_kinds(ranking, labels):
        return np.empty((0, 2))
    _, unseen, seen = trade_off(ranking, labels)
    start = [0, accuracy(ranking.seen_index[:, :1], labels, ranking.seen[labels])]
    curve = np.vstack([start, np.column_stack([unseen, seen])])
    return curve[np.linspace(0, len(curve) - 1, points, dtype=int)] if points else curve


def trade_off_area(ranking: Ranking, labels: Array) -> float:
    """The area under the seen against unseen curve, in percent of the whole square."""
    unseen, seen = trade_off_curve(ranking, labels, None).T
    return float(np.trapezoid(seen, unseen) / 100) if len(seen) else float("nan")


def has_both_kinds(ranking: Ranking, labels: Array) -> bool:
    return len(np.unique(ranking.seen[labels])) == 2


def best_offset(ranking: Ranking, labels: Array) -> float:
    """The middle of the offsets with nearly the best harmonic mean. The peak itself is noisy."""
    if not has_both_kinds(ranking, labels):
        return 0.0
    offsets, unseen, seen = trade_off(ranking, labels)
    means = harmonic_mean(unseen, seen)
    near = np.flatnonzero(means >= means.max() - OFFSET_TOLERANCE)
    return float(offsets[near[0]] + offsets[min(near[-1] + 1, len(offsets) - 1)]) / 2


def merit(ranking: Ranking, labels: Array, seen_weight: float = 0.0) -> float:
    """The score that choices on validation maximise: the mean of zsl and the best harmonic mean,
    blended with the accuracy among seen classes. Where no class plays unseen, it is the latter.
    """
    is_seen = ranking.seen[labels]
    among_seen = accuracy(ranking.seen_index[:, :1], labels, is_seen)
    if is_seen.all():
        return among_seen
    _, unseen, seen = trade_off(ranking, labels)
    zero_shot = float(unseen[-1] + harmonic_mean(unseen, seen).max()) / 2
    return (1 - seen_weight) * zero_shot + seen_weight * among_seen


def rounded(metrics: Metrics) -> Metrics:
    """Round nested scores for a metrics file. One that had no rows to measure it becomes None."""

    def number(name: str, value: float | None) -> float | None:
        # A loss must show even the small changes that lambda1 and lambda2 make.
        digits = 8 if name == "loss" else 4
        return None if value is None or np.isnan(value) else round(float(value), digits)

    return {
        name: rounded(value) if isinstance(value, dict) else number(name, value)
        for name, value in metrics.items()
    }


def headline_of(guesses: tuple[Array, Array], labels: Array, seen: Array) -> Metrics:
    """The scores of each row's guess among the unseen classes, and among all."""
    is_seen = seen[labels]
    unseen, known = (accuracy(guesses[1][:, None], labels, half) for half in (~is_seen, is_seen))
    zsl = accuracy(guesses[0][:, None], labels, ~is_seen)
    return {"zsl": zsl, "hm": float(harmonic_mean(unseen, known)), "seen": known}
