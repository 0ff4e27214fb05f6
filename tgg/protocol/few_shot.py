"""Few-shot trials: a few rows of each unseen class become supports, and are never scored."""

from collections.abc import Iterator

import numpy as np

from tgg.base.vectors import Array, members_by_class
from tgg.protocol.dataset import Rows

MOST_QUERIES = 5_000


def draw_trials(
    rows: Rows, seen: Array, shots: int, draws: int, seed: int
) -> Iterator[tuple[Rows, Rows]]:
    """Supports and queries from the unseen classes that have more than `shots` rows."""
    members = members_by_class(rows.labels, len(seen))
    usable = [own for own, is_seen in zip(members, seen, strict=True) if not is_seen]
    usable = [own for own in usable if len(own) > shots]
    groups = np.unique(rows.groups, return_inverse=True)[1]
    random = np.random.default_rng([seed, 4, shots])
    for _ in range(draws if usable else 0):
        shuffled = [random.permutation(own) for own in usable]
        # Supports fill one group before the next, and their groups hold no query.
        order = random.permutation(len(rows))[groups]
        supports = np.concatenate(
            [own[np.argsort(order[own], kind="stable")[:shots]] for own in shuffled]
        )
        queries = np.concatenate(shuffled)
        queries = queries[~np.isin(rows.groups[queries], rows.groups[supports])]
        if len(queries) > MOST_QUERIES:
            queries = random.choice(queries, MOST_QUERIES, replace=False)
        if len(queries):
            yield rows.take(supports), rows.take(queries)
