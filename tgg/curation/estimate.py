"""A model's accuracy on its pile, from random rows that were judged before it learned them."""

from collections.abc import Sequence
from dataclasses import dataclass

# The model improves, so older rows say too little of it.
LATEST_ROWS, FEWEST_ROWS = 60, 5


@dataclass(frozen=True)
class Estimate:
    """In percent, with an exact 95% interval (Clopper and Pearson)."""

    accuracy: float
    low: float
    high: float
    rows: int


def estimated(right: Sequence[bool]) -> Estimate | None:
    """`right` is oldest first."""
    from scipy.stats import binomtest  # Slow to import.

    if len(latest := right[-LATEST_ROWS:]) < FEWEST_ROWS:
        return None
    low, high = binomtest(sum(latest), len(latest)).proportion_ci()
    return Estimate(100 * sum(latest) / len(latest), 100 * low, 100 * high, len(latest))
