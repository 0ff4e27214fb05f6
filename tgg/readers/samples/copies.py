"""Copies of a row, a text or a photo: kept in one group, and named where they mislead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tgg.base.errors import warn
from tgg.base.vectors import Array, blocks
from tgg.protocol.dataset import Rows
from tgg.readers.tables.cells import fold_text

# An encoder's last digits depend on the batch, even for the same pixels.
ENCODER_JITTER = 1e-5


def text_originals(texts: Sequence[str]) -> Array:
    """For each text, the first that differs from it in letter case and spacing at most."""
    first: dict[str, int] = {}
    keys = (fold_text(" ".join(text.split())) for text in texts)
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.int64)


def row_originals(features: Array, tolerance: float) -> Array:
    """For each row, the first that equals it, to within a share of its largest value."""
    count, width = features.shape
    # Copies are neighbours along any direction. A second finds those that chance parted.
    directions = np.random.default_rng(0).normal(size=(width, 2))
    along = np.empty((count, 2))
    for block in blocks(count, width):
        along[block] = features[block] @ directions
    pairs = [np.empty((2, 0), np.int64)]
    largest = max(features.max(initial=0), -features.min(initial=0))
    for places, direction in zip(along.T, directions.T, strict=True):
        order = np.argsort(places)
        reach = (tolerance + 1e-12) * largest * np.abs(direction).sum()
        near = np.flatnonzero(np.diff(places[order]) <= reach)
        for block in blocks(len(near), width):
            these, those = order[near[block]], order[near[block] + 1]
            rows = features[these]
            gaps = np.abs(rows - features[those]).max(axis=1)
            same = gaps <= tolerance * np.abs(rows).max(axis=1)
            pairs.append(np.stack([these[same], those[same]]))
    return _firsts(_components(count, np.hstack(pairs)))


def with_copies_grouped(rows: Rows, originals: Array, is_test: Array) -> Rows:
    """Each side is joined and numbered by itself, so test rows shape no fold."""
    groups = np.empty(len(rows), np.int64)
    for side, start in ((~is_test, 0), (is_test, int((~is_test).sum()))):
        count = int(side.sum())
        links = [(np.arange(count), _firsts(keys[side])) for keys in (rows.groups, originals)]
        joined = _firsts(_components(count, np.hstack(links)))
        groups[side] = start + np.unique(joined, return_inverse=True)[1]
    return replace(rows, groups=groups)


def copy_notes(
    place: str, rows: Rows, originals: Array, is_test: Array, names: Sequence[str]
) -> list[str]:
    """Those that need the user's attention are warnings too."""
    notes = []
    trained = np.flatnonzero(~is_test)
    if copies := len(trained) - len(np.unique(originals[trained])):
        notes.append(f"{copies:,} rows are copies of others, and stay with them in every split.")
    problems = []
    if len(differing := np.flatnonzero(rows.labels != rows.labels[originals])):
        pair = originals[differing[0]], differing[0]
        example = " and ".join(f'"{rows.ids[at]}" ({names[rows.labels[at]]})' for at in pair)
        problems.append(
            f"{len(differing):,} rows are copies of a row of another class, such as {example}. "
            "Keep one label for each."
        )
    if len(leaked := np.flatnonzero(is_test & np.isin(originals, originals[trained]))):
        problems.append(
            f"{len(leaked):,} of the {is_test.sum():,} test rows are copies of training rows, "
            f'such as "{rows.ids[leaked[0]]}", so the scores are too high. Remove them from one '
            "side."
        )
    for problem in problems:
        warn(f"{place}: {problem}")
    return notes + problems


def _firsts(keys: Array) -> Array:
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _components(count: int, pairs: Array) -> Array:
    if (pairs[0] == pairs[1]).all():
        return np.arange(count)
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    links = coo_matrix((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    return connected_components(links, directed=False)[1]
