"""Few-shot trials: a few rows of each unseen class become supports, and are never scored."""

from collections.abc import Iterator

import numpy as np

from tgg.core.base.digests import lots
from tgg.core.base.vectors import Array, ranks_in_class
from tgg.core.data.folds import thinned
from tgg.core.data.rows import Rows

MOST_QUERIES_A_TRIAL = 5_000


def draw_trials(
    rows: Rows, seen: Array, shots: int, draws: int, seed: int
) -> Iterator[tuple[Rows, Rows]]:
    """Supports and queries from the unseen classes that have more than `shots` rows."""
    usable = ~seen & (np.bincount(rows.labels, minlength=len(seen)) > shots)
    rows = rows.take(usable[rows.labels])
    for draw in range(draws):
        # Supports fill one group before the next, and their groups hold no query.
        order = np.lexsort([lots(keys, seed, shots, draw) for keys in (rows.digests, rows.groups)])
        supports = rows.take(ranks_in_class(rows.labels, np.argsort(order)) < shots)
        if len(queries := np.flatnonzero(~np.isin(rows.groups, supports.groups))):
            yield supports, thinned(rows, MOST_QUERIES_A_TRIAL, queries)
