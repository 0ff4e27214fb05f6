"""Classes' shares, from a model's answers on all rows and a labelled random sample of them.

This is prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic,
2023), for a finite number of rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tgg.core.base.vectors import Array

FEWEST_CHECKED_ROWS = 15
# A rare class's slope leans on that of all classes, as much as on so many rows of its own.
ROWS_OF_COMMON_SLOPE, STEEPEST_SLOPE = 2, 1.5
# A sample may hold none of the model's mistakes for a class. Without these, the interval of a rare
# class would hold in 71% of draws.
IMAGINED_MISTAKES = 1.5


class Shares(NamedTuple):
    """From 0 to 1, for each class. The ends of the 95% interval are NaN where there is none."""

    share: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Line:
    """Each class's true share, as a linear function of the model's mean probability for it."""

    intercept: Array
    slope: Array

    @classmethod
    def fit(cls, truth: Array, said: Array) -> "Line":
        """Both are (checked rows, classes): 1 where a row has the class, and its probability."""
        centred = said - said.mean(axis=0)
        products, squares = (centred * truth).sum(axis=0), (centred**2).sum(axis=0)
        common = np.clip(products.sum() / max(squares.sum(), 1e-12), 0, STEEPEST_SLOPE)
        slope = (products + ROWS_OF_COMMON_SLOPE * common) / (squares + ROWS_OF_COMMON_SLOPE)
        slope = slope.clip(0, STEEPEST_SLOPE)
        return cls(truth.mean(axis=0) - slope * said.mean(axis=0), slope)

    def __call__(self, said: Array) -> Array:
        return self.intercept + self.slope * said


def checked_shares(truth: Array, said: Array, mean_said: Array, rows: int) -> Shares:
    """The checked rows are a sample of so many `rows`, whose mean probability is `mean_said`."""
    line, checked = Line.fit(truth, said), len(truth)
    share, freedom = line(mean_said), max(checked - 2, 1)
    variance = ((truth - line(said)) ** 2).sum(axis=0) / freedom + IMAGINED_MISTAKES / checked
    reach = stdtrit(freedom, 0.975) * np.sqrt(variance / checked * (1 - checked / rows))
    least = truth.sum(axis=0) / rows  # What was checked is certain.
    share = share.clip(least, most := least + 1 - checked / rows)
    return Shares(share, np.maximum(share - reach, least), np.minimum(share + reach, most))


def unchecked_shares(share: Array) -> Shares:
    return Shares(share.clip(0, 1), np.full(len(share), np.nan), np.full(len(share), np.nan))


def summing_to_one(found: Shares) -> Shares:
    """For classes that exclude one another. Each share moves within its interval, if it has one."""
    share, gap = found.share, 1 - found.share.sum()
    room = np.nan_to_num(found.high - share if gap > 0 else share - found.low, nan=1) * share
    moved = share + gap * room / room.sum() if room.sum() else share
    return Shares(moved, np.minimum(found.low, moved), np.maximum(found.high, moved))
