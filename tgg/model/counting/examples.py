"""Rows to show from a stream: the typical ones of each class, and groups that are like no class."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tgg.core.base.vectors import Array, class_means, members_by_class, ranks_in_class, unit
from tgg.read.samples.samples import Samples
from tgg.score.pages.examples import EXAMPLES_A_GROUP, Example, shown_of

MOST_STRANGE_ROWS, MOST_USUAL_ROWS, FEWEST_IN_A_GROUP = 3_000, 1_000, 3
# On average, a group's rows are more alike than this share of the pairs within a class.
SHARE_OF_PAIRS_LESS_ALIKE = 0.6


class Typical:
    """Keeps the different rows that the model is surest of, for each class."""

    def __init__(self) -> None:
        self._best: dict[int, dict[int, tuple[float, Example]]] = {}

    def see(self, batch: Samples, given: Array, said: Array) -> None:
        rows, columns = np.nonzero(given)
        first = ranks_in_class(columns, -said[rows, columns]) < 2 * EXAMPLES_A_GROUP
        rows, columns = rows[first], columns[first].tolist()
        chosen = batch.take(rows)
        found = zip(columns, rows, chosen.row_digests(), chosen.ids, shown_of(chosen), strict=True)
        for column, row, digest, key, shown in found:
            best = self._best.setdefault(column, {})
            best.setdefault(digest, (float(said[row, column]), Example(key, shown)))
            if len(best) > EXAMPLES_A_GROUP:
                del best[min(best.items(), key=lambda pair: pair[1][0])[0]]

    def of(self, column: int) -> list[Example]:
        best = sorted(self._best.get(column, {}).values(), key=lambda pair: -pair[0])
        return [example for _, example in best]


class Kept(NamedTuple):
    lot: float
    example: Example
    vector: Array
    number: int


class Reservoir:
    """A random sample of at most so many of the `seen` rows, each with a number."""

    def __init__(self, most: int) -> None:
        self.rows: list[Kept] = []
        self.seen, self._most, self._random = 0, most, np.random.default_rng(0)

    def see(self, batch: Samples, vectors: Array, numbers: Array, rows: Array) -> None:
        self.seen += len(rows)
        lots = self._random.random(len(rows))
        stay = lots < (self.rows[-1].lot if len(self.rows) == self._most else 1)
        chosen = batch.take(rows[stay])
        examples = map(Example, chosen.ids, shown_of(chosen))
        self.rows += map(
            Kept, lots[stay], examples, map(np.copy, vectors[rows[stay]]), numbers[rows[stay]]
        )
        self.rows = sorted(self.rows, key=lambda row: row.lot)[: self._most]


@dataclass(frozen=True)
class Alike:
    """Strange rows that resemble one another, the most central first. Each stands for `weight`
    rows, and has the number of its value in `values`.
    """

    examples: list[Example]
    values: Array
    weight: float


def alike_among(strange: Reservoir, usual: Reservoir) -> list[Alike]:
    """The largest first. The numbers of the `usual` rows are their classes."""
    if len(strange.rows) < FEWEST_IN_A_GROUP:
        return []
    from sklearn.cluster import AgglomerativeClustering  # Slow to import.

    vectors, others = (np.array([row.vector for row in kept.rows]) for kept in (strange, usual))
    centre, classes = others.mean(axis=0), np.array([row.number for row in usual.rows])
    vectors, others = unit(vectors - centre), unit(others - centre)
    within = (others @ others.T)[np.triu(classes[:, None] == classes, 1)]
    least = np.quantile(within, SHARE_OF_PAIRS_LESS_ALIKE) if len(within) else 0.5
    linking = {
        "metric": "precomputed",
        "linkage": "average",
        "distance_threshold": max(1 - least, 1e-6),
    }
    labels = AgglomerativeClustering(None, **linking).fit_predict(1 - vectors @ vectors.T)
    means, groups = class_means(vectors, labels, labels.max() + 1), []
    for mean, members in zip(means, members_by_class(labels, len(means)), strict=True):
        if len(members) >= FEWEST_IN_A_GROUP:
            rows = [strange.rows[at] for at in members[np.argsort(-vectors[members] @ mean)]]
            values, weight = np.array([row.number for row in rows]), strange.seen / len(vectors)
            groups.append(Alike([row.example for row in rows], values, weight))
    return sorted(groups, key=lambda group: -len(group.examples))
