"""Folds of the training rows: some seen classes play unseen, and some other rows are held out.

Every draw follows from digests of the rows, groups and names. So their order changes no fold, and a
few more rows change few.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tgg.core.base import limits
from tgg.core.base.digests import lots
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, ranks_in_class
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import Rows

# With few rows, each part has one row of each class, or the fewest that so many parts allow.
MOST_PARTS = 8
VALIDATION_FOLDS = ("validation", *(f"validation{at}" for at in range(2, MOST_PARTS + 1)))
FINAL = "final"
ENOUGH_HELD_CLASSES, MOST_ROWS_FOR_MORE_FOLDS = 40, 20_000
# The offset depends on which classes play unseen. Up to this many rows, each class takes a turn.
MOST_ROWS_FOR_EVERY_TURN = 1_500
FEWEST_HELD_CLASSES = 2
FEWEST_SEEN_CLASSES = 2 + FEWEST_HELD_CLASSES
# In a shared space, fixed settings beat those chosen on fewer classes, or rows a class, than this.
FEWEST_SHARED_CLASSES, FEWEST_SHARED_ROWS = 10, 3
FEWEST_HELD_ROWS = 10
# A fold holds one of so many parts of the rows, and of the classes.
ROW_PARTS, CLASS_PARTS = 5, 4
MOST_SHUFFLES = 16  # Of rows and classes, in looking for divisions that can be used.
# Where every class has rows, accuracy among those is most of what a choice is judged by.
ALL_SEEN_WEIGHT = 0.75
SEARCH_TRAIN_ROWS, SEARCH_HELD_ROWS = 12_000, 4_000


@dataclass(frozen=True)
class Fold:
    """A zero-shot problem of its own. Labels index `classes`, which index the data set's."""

    classes: Array
    train: Rows
    held: Rows
    seen_weight: float = 0.0

    @property
    def seen(self) -> Array:
        return np.bincount(self.train.labels, minlength=len(self.classes)) > 0


def check_dataset(dataset: Dataset, place: object) -> None:
    """Refuse a data set that has too few classes or rows to fit, or too many."""
    if dataset.info.encoding.several:
        limits.check_labels(place, len(dataset.train), len(dataset.names))
        if not (dataset.seen.any() or (dataset.named is not None and len(dataset.names) > 1)):
            raise TggError(
                f"{place}: no row has a label. Label some; or, for photos or texts, name two "
                "labels or more."
            )
        return
    if len(dataset.names) < 2:
        raise TggError(f"{place}: there is only one class, so nothing to choose. Give two or more.")
    seen = int(dataset.seen.sum())
    limits.check(place, "classes with training rows", seen, limits.SEEN_CLASSES)
    # Descriptions outside the rows' space mean nothing until enough classes have rows.
    if dataset.named is None and seen < min(FEWEST_SEEN_CLASSES, len(dataset.names)):
        raise TggError(
            f"{place}: only {seen} classes have training rows, and at least "
            f"{FEWEST_SEEN_CLASSES} are needed to learn what the descriptions mean. Give rows to "
            "more classes (twenty or more work far better), or to every class."
        )


def make_folds(dataset: Dataset, seed: int) -> dict[str, Fold]:
    """The validation folds, several where one is small and none where there are too few rows or
    classes, and then the final fold, which has every class and every training row.
    """
    folds: dict[str, Fold] = {}
    played, rows = 0, len(dataset.train)
    enough = max(ENOUGH_HELD_CLASSES, dataset.seen.sum() * (rows <= MOST_ROWS_FOR_EVERY_TURN))
    for name, division in zip(VALIDATION_FOLDS, _divisions(dataset, seed), strict=False):
        folds[name] = _fold(dataset, *division, rows, rows)
        played += int((~folds[name].seen).sum())
        most = CLASS_PARTS if played or rows > MOST_ROWS_FOR_EVERY_TURN else _part_count(dataset)
        if played >= enough or rows > MOST_ROWS_FOR_MORE_FOLDS or len(folds) == most:
            break
    final = Fold(np.arange(len(dataset.names)), dataset.train, dataset.train.take(slice(0)))
    return folds | {FINAL: final}


def search_folds(dataset: Dataset, count: int, seed: int) -> Iterator[Fold]:
    """The validation fold, then others with other classes, each thinned to search quickly."""
    for train, held in islice(_divisions(dataset, seed), count):
        yield _fold(dataset, train, held, SEARCH_TRAIN_ROWS, SEARCH_HELD_ROWS)


def row_folds(dataset: Dataset, seed: int) -> Iterator[Fold]:
    """Folds with all the classes, which between them hold every row once."""
    rows, parts = dataset.train, _parts_of_rows_alone(dataset, seed)
    for part in np.unique(parts):
        yield Fold(
            np.arange(len(dataset.names)), rows.take(parts != part), rows.take(parts == part)
        )


def thinned(rows: Rows, most: int, index: Array | None = None) -> Rows:
    """About `most` of the rows, or of those at `index`, with every class among them."""
    index = np.arange(len(rows)) if index is None else index
    labels, digests = rows.labels[index], rows.digests[index]
    shares = np.maximum(2, np.bincount(labels) * most // max(len(index), 1))
    order = np.argsort(digests, kind="stable")
    return rows.take(index[order[(ranks_in_class(labels, digests) < shares[labels])[order]]])


def scarce(counts: Array) -> Array:
    """The classes with no rows, or far fewer than most have."""
    return counts < (ample_rows(counts) if counts.any() else 1)


def ample_rows(counts: Array) -> float:
    """The number of rows below which a class is scarce: half of the upper quartile."""
    return float(np.quantile(counts[counts > 0], 0.75) / 2)


def can_leave_one_out(counts: Array) -> bool:
    """Whether most classes with rows could spare one, and those rows are enough to choose on."""
    with_rows = counts[counts > 0]
    return len(with_rows) > 1 and np.median(with_rows) >= 2 and counts.sum() >= FEWEST_HELD_ROWS


def _part_count(dataset: Dataset) -> int:
    counts = dataset.counts[dataset.seen]
    return int(np.clip(np.ceil(np.quantile(counts, 0.75)), 2, MOST_PARTS)) if len(counts) else 2


def _parts_of_rows_alone(dataset: Dataset, seed: int, shuffle: int = 0) -> Array:
    """Each row's part where no class plays unseen. Few rows ignore the seed, as all are held."""
    if len(dataset.train) > MOST_ROWS_FOR_EVERY_TURN:
        return row_parts(dataset, seed, shuffle)
    return row_parts(dataset, 0, shuffle, _part_count(dataset))


def row_parts(dataset: Dataset, seed: int, shuffle: int = 0, count: int = ROW_PARTS) -> Array:
    """Give each row one of `count` parts. Groups stay whole, and classes are spread evenly."""
    rows = dataset.train
    keys, groups, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
    # A group of several classes is spread as if it had only one of them.
    starts, homes = lots(dataset.keys, seed, shuffle, 0)[rows.labels], np.ones(len(keys))
    np.minimum.at(homes, groups, starts)
    order = np.lexsort([lots(keys, seed, shuffle, 1), homes])
    ends = np.concatenate([[0], sizes[order].cumsum()])
    first, last = (
        ends[np.searchsorted(homes[order], homes[order], side)] for side in ("left", "right")
    )
    places = np.empty(len(keys))
    places[order] = (homes[order] + (ends[:-1] - first) / (last - first)) % 1
    return (places * min(count, len(keys))).astype(np.int64)[groups]


def can_play_unseen(dataset: Dataset) -> Array:
    """The classes that validation may treat as unseen. There are none among few classes, nor
    where descriptions share nothing, and so could not carry over from one class to another.
    """
    able = np.flatnonzero(~scarce(dataset.counts) & dataset.described)
    fewest = FEWEST_SEEN_CLASSES if dataset.named is None else FEWEST_SHARED_CLASSES
    marks = dataset.descriptions[able] != 0
    apart = (marks.sum(axis=0) <= 1).all() and dataset.seen.all()
    return able if len(able) >= fewest and not apart else able[:0]


def _divisions(dataset: Dataset, seed: int) -> Iterator[tuple[Array, Array]]:
    """The rows to fit and the rows to score, for each division that holds enough of each kind."""
    labels, counts, able = dataset.train.labels, dataset.counts, can_play_unseen(dataset)
    typical = np.median(counts[counts > 0]) if np.count_nonzero(counts) > 1 else 0
    if typical < (1 if dataset.named is None else FEWEST_SHARED_ROWS):
        return
    if not len(able) and not counts.all():  # No class can be spared, and some would need to be.
        return
    groups = np.unique(dataset.train.groups, return_inverse=True)[1]
    for parts, part, playing in _turns(dataset, able, seed):
        unseen = np.isin(labels, playing)
        held = (parts == part) | ~np.isin(groups, groups[~unseen])
        emptied = np.bincount(labels[~held], minlength=len(counts))[labels] == 0
        held &= ~np.isin(groups, groups[emptied & ~unseen])
        enough = (held & unseen).any() if len(able) else can_leave_one_out(counts)
        if enough and (held & ~unseen).any():
            # A row that plays unseen, in a group that is fitted, is on neither side.
            yield np.flatnonzero(~held & ~unseen), np.flatnonzero(held)


def _turns(dataset: Dataset, able: Array, seed: int) -> Iterator[tuple[Array, int, Array]]:
    """Every row's part, the part that is held, and the classes that play unseen."""
    given = np.intersect1d(dataset.info.validation_classes, able).astype(np.int64)
    count = min(CLASS_PARTS, len(able) // FEWEST_HELD_CLASSES)
    for shuffle in range(MOST_SHUFFLES):
        if not count:
            parts = _parts_of_rows_alone(dataset, seed, shuffle)
            yield from ((parts, part, able) for part in np.unique(parts))
            continue
        order = able[np.argsort(lots(dataset.keys[able], seed, shuffle, 2))]
        turns, parts = np.array_split(order, count), row_parts(dataset, seed, shuffle)
        if not shuffle and FEWEST_HELD_CLASSES <= len(given) <= len(able) - 2:
            others = order[~np.isin(order, given)]
            turns = [given, *np.array_split(others, max(2, count - 1))]
        used = np.unique(parts)
        yield from ((parts, used[at % len(used)], turn) for at, turn in enumerate(turns))


def _fold(dataset: Dataset, train: Array, held: Array, *most: int) -> Fold:
    classes, sides = np.flatnonzero(dataset.seen), zip((train, held), most, strict=True)
    rows = [thinned(dataset.train, count, side).among(classes) for side, count in sides]
    all_seen = max(0.0, 1 - CLASS_PARTS * float(scarce(dataset.counts).mean()))
    return Fold(classes, rows[0], rows[1], ALL_SEEN_WEIGHT * all_seen)
