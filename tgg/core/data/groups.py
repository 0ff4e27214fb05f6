"""Merging the groups of rows that are copies or near-copies, so that no fold divides them."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, blocks, column_scales, firsts, members_by_class, spaced
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import Rows

# Near-copies lie within this share of the usual squared distance between two rows of a class.
NEAR_COPY_SHARE = 0.1
# Among fewer columns, different rows often lie that close by chance. More rows would take long.
FEWEST_COLUMNS, MOST_ROWS = 32, 16_384
LINKS_A_ROW = 8


def merged(groups: Array, first: Array, second: Array) -> Array:
    """The groups, once those of each row in `first` and its partner in `second` are one."""
    if (groups[first] == groups[second]).all():
        return groups
    from scipy.sparse import coo_matrix  # Slow to import.
    from scipy.sparse.csgraph import connected_components

    keys, numbers = np.unique(groups, return_inverse=True)
    links = coo_matrix(
        (np.ones(len(first), bool), (numbers[first], numbers[second])), keys.shape * 2
    )
    return keys[firsts(connected_components(links, directed=False)[1])][numbers]


def with_near_copies_grouped(rows: Rows, encoding: Encoding) -> Rows:
    features = encoding.last_vectors(rows.features)
    if not 1 < len(rows) <= MOST_ROWS or features.shape[1] < FEWEST_COLUMNS:
        return rows
    scales = column_scales(spaced(features, 1_024))
    classes = [members for members in members_by_class(rows.labels, 0) if len(members) > 1]
    points = [(features[members] - features[members].mean(axis=0)) / scales for members in classes]
    spreads = [2 * (part**2).sum() / (len(part) - 1) for part in points]
    links, reach = [np.empty((2, 0), np.int64)], NEAR_COPY_SHARE * np.median(spreads or [0])
    for members, part in zip(classes, points, strict=True):
        squares = (part**2).sum(axis=1)
        for block in blocks(len(part), len(part)):
            near = squares[block, None] + squares - 2 * part[block] @ part.T < reach
            first, second = np.nonzero(near & (near.cumsum(axis=1, dtype=np.int32) <= LINKS_A_ROW))
            links.append(members[np.stack([first + block.start, second])])
    return replace(rows, groups=merged(rows.groups, *np.hstack(links)))
