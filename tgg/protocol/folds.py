"""Folds of the training rows: some seen classes play unseen, and some other rows are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tgg.base import limits
from tgg.base.errors import TggError
from tgg.base.vectors import Array, members_by_class
from tgg.protocol.dataset import Dataset, Rows

VALIDATION_FOLDS, FINAL = ("validation", "validation2", "validation3", "validation4"), "final"
ENOUGH_HELD_CLASSES, MOST_ROWS_FOR_MORE_FOLDS = 40, 20_000
# The offset depends on which classes play unseen. On so few rows, nearly all can take a turn.
FEW_ROWS = 1_500
FEWEST_HELD_CLASSES = 2
FEWEST_SEEN_CLASSES = 2 + FEWEST_HELD_CLASSES
# In a shared space, fixed settings beat those chosen on fewer classes, or rows a class, than this.
FEWEST_SHARED_CLASSES, FEWEST_SHARED_ROWS = 10, 3
FEWEST_HELD_ROWS = 10
HELD_ROWS = 0.2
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


def check_learnable(seen_classes: int, place: object, fewest: int = FEWEST_SEEN_CLASSES) -> None:
    limits.check(place, "classes with training rows", seen_classes, limits.SEEN_CLASSES)
    if seen_classes < fewest:
        raise TggError(
            f"{place}: only {seen_classes} classes have training rows, and at least {fewest} are "
            "needed to learn what the descriptions mean. Give rows to more classes (twenty or "
            "more work far better), or to every class."
        )


def check_dataset(dataset: Dataset, place: object) -> None:
    """Descriptions outside the rows' space mean nothing until enough classes have rows."""
    if len(dataset.names) < 2:
        raise TggError(f"{place}: there is only one class, so nothing to choose. Give two or more.")
    needs_rows = dataset.named is None and not dataset.seen.all()
    check_learnable(int(dataset.seen.sum()), place, FEWEST_SEEN_CLASSES * needs_rows)


def make_folds(dataset: Dataset, seed: int) -> dict[str, Fold]:
    """The validation folds, several where one is small and none where there are too few rows or
    classes, and then the final fold, which has every class and every training row.
    """
    folds: dict[str, Fold] = {}
    played, rows = 0, len(dataset.train)
    enough = max(ENOUGH_HELD_CLASSES, dataset.seen.sum() * (rows <= FEW_ROWS))
    for name, division in zip(VALIDATION_FOLDS, _divisions(dataset, seed), strict=False):
        folds[name] = _fold(dataset, *division)
        played += int((~folds[name].seen).sum())
        if played >= enough or rows > MOST_ROWS_FOR_MORE_FOLDS:
            break
    final = Fold(np.arange(len(dataset.names)), dataset.train, dataset.train.take(slice(0)))
    return folds | {FINAL: final}


def search_folds(dataset: Dataset, count: int, seed: int) -> Iterator[Fold]:
    """The validation fold, then others with other classes, each thinned to search quickly."""
    labels = dataset.train.labels
    random = np.random.default_rng(seed)
    for _, (train, held) in zip(range(count), _divisions(dataset, seed), strict=False):
        train = train[thin(labels[train], SEARCH_TRAIN_ROWS, random)]
        yield _fold(dataset, train, held[thin(labels[held], SEARCH_HELD_ROWS, random)])


def thin(labels: Array, most: int, random: np.random.Generator) -> Array:
    """The positions of about `most` rows, with every class among them."""
    if len(labels) <= most:
        return np.arange(len(labels))
    kept = [
        random.permutation(members)[: max(2, len(members) * most // len(labels))]
        for members in members_by_class(labels, labels.max() + 1)
    ]
    return np.sort(np.concatenate(kept))


def hold_out(
    labels: Array, groups: Array, classes: Array, share: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """The rows to fit and the rows to score: those of `classes`, and a share of the others.

    No group is divided. A row of `classes` whose group is fitted is therefore in neither.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    counts = np.bincount(labels)
    unseen = np.isin(np.arange(len(counts)), classes)
    wanted = np.maximum(1, np.round(share * counts))
    held = np.bincount(groups, ~unseen[labels]) == 0
    taken = np.bincount(labels[held[groups]], minlength=len(counts))
    members = members_by_class(groups, len(held))
    for group in random.permutation(np.flatnonzero(~held)):
        own = labels[members[group]]
        if (taken[own] >= wanted[own]).all():
            continue
        present, sizes = np.unique(own, return_counts=True)
        empties_a_class = ((taken[present] + sizes >= counts[present]) & ~unseen[present]).any()
        needed = (taken[present] == 0).any() or taken[present].sum() < wanted[present].sum()
        if needed and not empties_a_class:
            held[group] = True
            taken[present] += sizes
    train = np.flatnonzero(~held[groups] & ~unseen[labels])
    return train, np.flatnonzero(held[groups])


def can_play_unseen(dataset: Dataset) -> bool:
    """Not among few classes, nor where each description only tells its class from the rest."""
    fewest = FEWEST_SEEN_CLASSES if dataset.named is None else FEWEST_SHARED_CLASSES
    classes, width = dataset.descriptions.shape
    apart = classes == width and np.array_equal(dataset.descriptions, np.eye(classes))
    return bool(dataset.seen.sum() >= fewest and not (apart and dataset.seen.all()))


def _divisions(dataset: Dataset, seed: int) -> Iterator[tuple[Array, Array]]:
    """Rows to fit and rows to score, for as long as a division holds enough of each kind."""
    labels, groups = dataset.train.labels, dataset.train.groups
    seen = np.flatnonzero(dataset.seen)
    random = np.random.default_rng([seed, 1])
    shared = dataset.named is not None
    if len(seen) < 2 or (shared and np.median(np.bincount(labels)[seen]) < FEWEST_SHARED_ROWS):
        return
    if not can_play_unseen(dataset):
        while dataset.seen.all():  # No class can be spared, and none need be.
            train, held = hold_out(labels, groups, seen[:0], HELD_ROWS, random)
            if len(held) < FEWEST_HELD_ROWS:
                break
            yield train, held
        return
    for classes in _classes_in_turn(dataset, random):
        train, held = hold_out(labels, groups, classes, HELD_ROWS, random)
        if len(np.unique(np.isin(labels[held], classes))) < 2:
            return
        yield train, held


def _classes_in_turn(dataset: Dataset, random: np.random.Generator) -> Iterator[Array]:
    """As many play unseen as mirror the real problem, within reason."""
    seen = np.flatnonzero(dataset.seen)
    share = np.clip(1 - len(seen) / len(dataset.names), 0.15, 0.25)
    count = max(FEWEST_HELD_CLASSES, round(share * len(seen)))
    given = np.array(dataset.info.validation_classes, np.int64)
    waiting = random.permutation(np.setdiff1d(seen, given))
    if FEWEST_HELD_CLASSES <= len(given) <= len(seen) - 2:
        yield given
    while True:
        waiting = waiting if len(waiting) >= count else random.permutation(seen)
        yield waiting[:count]
        waiting = waiting[count:]


def _fold(dataset: Dataset, train: Array, held: Array) -> Fold:
    classes = np.flatnonzero(dataset.seen)

    def take(index: Array) -> Rows:
        rows = dataset.train.take(index)
        return replace(rows, labels=np.searchsorted(classes, rows.labels))

    return Fold(classes, take(train), take(held), ALL_SEEN_WEIGHT * bool(dataset.seen.all()))
