"""The labels that are most likely wrong, from any number of rows, in bounded memory.

A model alone accuses every row of a class that it confuses with another. So a row's neighbours
vote too, and they clear a row that looks like the others with its label.
"""

import numpy as np
import pandas as pd

from tgg.core.base.vectors import Array
from tgg.score.measures.agreement import NeighbourVotes, log_odds

MOST_SUSPECTS = 5_000
MOST_NEIGHBOURS = 10_000
MOST_NEIGHBOUR_CELLS = 10_000_000
# Where the model's log odds for the label pass this, the neighbours are not asked.
CLEARING_LOG_ODDS = 3.0
# A doubt of more than this, odds of seven to one, is worth a look. Most below are just hard rows.
STRONG_DOUBT = 2.0
# Picks are unlike one another, so among fewer of a class, each looks wrong to the others.
FEWEST_PICKED_ROWS = 4


def against_labels(probabilities: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's likeliest class but its label, and the log odds of that against the label."""
    rows, others = np.arange(len(labels)), probabilities.copy()
    others[rows, labels] = 0
    rivals = others.argmax(axis=1)
    return rivals, log_odds(others[rows, rivals], probabilities[rows, labels])


def are_strong(suspects: pd.DataFrame, counts: Array) -> pd.Series:
    """Which suspects are worth showing to the person who labels. `counts` are rows by class."""
    return (suspects["doubt"] > STRONG_DOUBT) & (counts[suspects["label"]] >= FEWEST_PICKED_ROWS)


def count_strong(suspects: pd.DataFrame) -> int:
    return int((suspects["doubt"] > STRONG_DOUBT).sum())


class TopRows:
    """The rows with the highest keys so far, with their features."""

    def __init__(self, most: int) -> None:
        self._most, self._floor = most, -np.inf
        self._parts: list[tuple[pd.DataFrame, Array, Array]] = []

    def add(self, rows: pd.DataFrame, features: Array, keys: Array) -> None:
        if (wanted := keys > self._floor).any() or not self._parts:
            self._parts.append((rows[wanted], features[wanted], keys[wanted]))
        if sum(len(keys) for *_, keys in self._parts) > 1.5 * self._most:
            self.kept()

    def kept(self) -> tuple[pd.DataFrame, Array]:
        tables, features, key_parts = zip(*self._parts, strict=True)
        keys = np.concatenate(key_parts)
        best = np.argsort(-keys, kind="stable")[: self._most]
        rows = pd.concat([t for t in tables if len(t)] or tables, ignore_index=True).iloc[best]
        self._parts = [(rows, np.concatenate(features)[best], keys[best])]
        if len(best) == self._most:
            self._floor = keys[best[-1]]
        return self._parts[0][:2]


class Suspects:
    """Keeps the rows that the model doubts most, and an even sample of all to be neighbours.

    Rows have a unique `number`, a `label`, and the model's `rival` and `odds`.
    """

    def __init__(self, width: int) -> None:
        self._doubted = TopRows(MOST_SUSPECTS)
        self._sample = TopRows(min(MOST_NEIGHBOURS, MOST_NEIGHBOUR_CELLS // width))
        self._random = np.random.default_rng(0)

    def add(self, rows: pd.DataFrame, features: Array) -> None:
        odds = rows["odds"].to_numpy()
        self._doubted.add(rows, features, np.where(odds > -CLEARING_LOG_ODDS, odds, -np.inf))
        self._sample.add(rows, features, self._random.random(len(rows)))

    def ranked(self) -> pd.DataFrame:
        """The rows whose `doubt`, the mean of both log odds, is against their label."""
        rows, features = self._doubted.kept()
        if not len(rows):
            return rows.assign(suggested=rows["rival"], doubt=rows["odds"])
        rivals, odds = NeighbourVotes(*self._sample.kept()).against_labels(rows, features)
        rows = rows.assign(
            suggested=np.where(odds > np.maximum(rows["odds"], 0), rivals, rows["rival"]),
            doubt=(rows["odds"] + odds) / 2,
        )
        return rows[rows["doubt"] > 0].sort_values(["doubt", "number"], ascending=[False, True])
