"""Checking each row's label against the labels of the rows that resemble it."""

import numpy as np
import pandas as pd

from tgg.core.base.vectors import Array, blocks, column_scales, unit

# The temperature is chosen among these, on so many rows, expecting this share of wrong labels.
VOTE_TEMPERATURES = (0.05, 0.08, 0.13, 0.2, 0.35)
ROWS_FOR_TEMPERATURE = 400
WRONG_LABEL_SHARE = 0.05
LOG_FLOOR = 1e-30


def log_odds(first: Array, second: Array) -> Array:
    return np.log(first + LOG_FLOOR) - np.log(second + LOG_FLOOR)


class NeighbourVotes:
    """A label's vote for a row is the mean of exp(cosine / temperature) over its other rows.

    Rows have a unique `number` and a `label`, and come in random order. The temperature is the
    one at which the votes best predict those labels.
    """

    def __init__(self, rows: pd.DataFrame, features: Array) -> None:
        order = np.argsort(rows["label"].to_numpy(), kind="stable")
        self._numbers = rows["number"].to_numpy()[order]
        self._classes, self._starts, self._sizes = np.unique(
            rows["label"].to_numpy()[order], return_index=True, return_counts=True
        )
        self._centre, self._scale = features.mean(axis=0), column_scales(features)
        self._pool = self._directions(features[order])
        tried = rows.iloc[:ROWS_FOR_TEMPERATURE]
        cosines = self._directions(features[:ROWS_FOR_TEMPERATURE]) @ self._pool.T

        def likelihood(temperature: float) -> float:
            for_label, rest = self._votes(tried, cosines / temperature)
            shares = for_label / (for_label + rest.sum(axis=1) + LOG_FLOOR)
            by_mistake = WRONG_LABEL_SHARE / len(self._classes)
            return float(np.log((1 - WRONG_LABEL_SHARE) * shares + by_mistake).sum())

        self.temperature = max(VOTE_TEMPERATURES, key=likelihood)

    def against_labels(self, rows: pd.DataFrame, features: Array) -> tuple[Array, Array]:
        """Each row's best class but its label, and the log odds of that against the label.

        The odds are even where the label has no other row, or there is no other label.
        """
        rivals, odds = np.zeros(len(rows), int), np.zeros(len(rows))
        for block in blocks(len(rows), len(self._pool)):
            cosines = self._directions(features[block]) @ self._pool.T
            for_label, rest = self._votes(rows.iloc[block], cosines / self.temperature)
            rivals[block], best = self._classes[rest.argmax(axis=1)], rest.max(axis=1)
            odds[block] = log_odds(best, for_label) * ((for_label > 0) & (best > 0))
        return rivals, odds

    def _directions(self, features: Array) -> Array:
        return unit((features - self._centre) / self._scale)

    def _votes(self, rows: pd.DataFrame, logits: Array) -> tuple[Array, Array]:
        """The vote of each row's own label, and (rows, classes) with that one zeroed."""
        itself = rows["number"].to_numpy()[:, None] == self._numbers
        is_label = rows["label"].to_numpy()[:, None] == self._classes
        counts = self._sizes - (is_label & itself.any(axis=1, keepdims=True))
        sums = np.add.reduceat(np.exp(logits) * ~itself, self._starts, axis=1)
        votes = sums / np.maximum(counts, 1)
        return (votes * is_label).sum(axis=1), votes * ~is_label
