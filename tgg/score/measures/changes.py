"""Differences between periods, or other parts of the rows, that are more than noise."""

from typing import NamedTuple

import numpy as np

from tgg.core.base.vectors import Array

RISK = 0.05


class Change(NamedTuple):
    """Class `column` has the share `inside` in the parts from `start` up to `stop`, and else
    `outside`. `chance` is that of so large a difference in any of the comparisons, were there none.
    """

    column: int
    start: int
    stop: int
    inside: float
    outside: float
    chance: float


def changes(counts: Array, sizes: Array, in_order: bool) -> list[Change]:
    """The clearest first. `counts` is (parts, classes), and `sizes` has each part's rows.

    Each part is set against the rest by Fisher's exact test, with Bonferroni's correction. Of parts
    `in_order`, so is each run that lasts to the end, and a class has only its clearest change.
    """
    from scipy.stats import hypergeom  # Slow to import.

    parts, total = len(sizes), int(sizes.sum())
    spans = {(at, at + 1) for at in range(parts)} if parts > 2 else set()
    spans |= {(at, parts) for at in range(1, parts) if in_order or parts == 2}
    spans -= {(0, 1)} if in_order else set()  # It is the run from the second part on.
    tests, everywhere = len(spans) * int(counts.any(axis=0).sum()), counts.sum(axis=0)
    found = []
    for start, stop in sorted(spans):
        inside, rows = counts[start:stop].sum(axis=0), int(sizes[start:stop].sum())
        if not 0 < rows < total:
            continue
        # The exact test is slow, and most classes are nowhere near passing it.
        expected = everywhere * rows / total
        scale = np.sqrt(expected * (1 - everywhere / total) * (1 - rows / total))
        for column in np.flatnonzero(np.abs(inside - expected) > 1.5 * scale).tolist():
            count, law = inside[column], (total, everywhere[column], rows)
            tail = min(hypergeom.cdf(count, *law), hypergeom.sf(count - 1, *law))
            if (chance := float(2 * tests * tail)) < RISK:
                rest = (everywhere[column] - count) / (total - rows)
                strength = abs(count - expected[column]) / scale[column]
                found.append((-strength, Change(column, start, stop, count / rows, rest, chance)))
    ranked = [change for _, change in sorted(found, key=lambda pair: (pair[1].chance, pair[0]))]
    clearest = {change.column: change for change in reversed(ranked)}
    return [change for change in ranked if not in_order or clearest[change.column] is change]
