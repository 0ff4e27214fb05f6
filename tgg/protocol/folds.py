"""Folds of the training rows: some seen classes play unseen, and some other rows are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tgg.base import limits
from tgg.base.errors import TggError
from tgg.base.vectors import Array, members_by_class
from tgg.protocol.dataset import Dataset, Rows

FOLDS = ("validation", "final")
VALIDATION_FOLDS, FINAL = ("validation", "validation2", "validation3"), "final"
ENOUGH_HELD_CLASSES, MOST_ROWS_FOR_MORE_FOLDS = 30, 20_000
FEWEST_HELD_CLASSES = 2
FEWEST_SEEN_CLASSES = 2 + FEWEST_HELD_CLASSES
HELD_ROWS = 0.2
SEARCH_TRAIN_ROWS, SEARCH_HELD_ROWS = 12_000, 4_000


@dataclass(frozen=True)
class Fold:
    """A zero-shot problem of its own. Labels index `classes`, which index the data set's."""

    classes: Array
    train: Rows
    held: Rows

    @property
    def seen(self) -> Array:
        return np.bincount(self.train.labels, minlength=len(self.classes)) > 0


def check_learnable(seen_classes: int, place: object, fewest: int = FEWEST_SEEN_CLASSES) -> None:
    limits.check(place, "classes with training rows", seen_classes, limits.SEEN_CLASSES)
    if seen_classes < fewest:
        raise TggError(
            f"{place}: only {seen_classes} classes have training rows, and at least {fewest} are "
            "needed, since some play unseen while the rest are learned from. Add more classes; "
            "twenty or more work far better."
        )


def make_folds(dataset: Dataset, seed: int) -> dict[str, Fold]:
    """The validation folds, several where one is small and none where there are too few rows or
    classes, and then the final fold, which has every class and every training row.
    """
    folds: dict[str, Fold] = {}
    played = 0
    for name, division in zip(VALIDATION_FOLDS, _divisions(dataset, seed), strict=False):
        folds[name] = _fold(dataset, *division)
        played += int((~folds[name].seen).sum())
        if played >= ENOUGH_HELD_CLASSES or len(dataset.train) > MOST_ROWS_FOR_MORE_FOLDS:
            break
    return folds | {FINAL: make_fold(dataset, FINAL, seed)}


def make_fold(dataset: Dataset, name: str, seed: int) -> Fold:
    if name == "final":
        return Fold(np.arange(len(dataset.names)), dataset.train, dataset.train.take(slice(0)))
    return _fold(dataset, *next(_divisions(dataset, seed)))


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
    scored = np.flatnonzero(held[groups])
    if len(np.unique(unseen[labels[scored]])) < 2:
        raise TggError(
            "there are too few rows to hold any out for validation. Give most classes three or "
            "more rows and, if there is a group column, rows in three or more groups."
        )
    return train, scored


def _divisions(dataset: Dataset, seed: int) -> Iterator[tuple[Array, Array]]:
    seen = np.flatnonzero(dataset.seen)
    check_learnable(len(seen), f"data set {dataset.info.name}")
    random = np.random.default_rng([seed, 1])
    # As many play unseen as mirror the real problem, within reason.
    share = np.clip(1 - len(seen) / len(dataset.names), 0.15, 0.25)
    count = max(FEWEST_HELD_CLASSES, round(share * len(seen)))
    classes = np.array(dataset.info.validation_classes, np.int64)
    waiting = random.permutation(np.setdiff1d(seen, classes))
    if not FEWEST_HELD_CLASSES <= len(classes) <= len(seen) - 2:
        classes = classes[:0]
    while True:
        if not len(classes):
            waiting = waiting if len(waiting) >= count else random.permutation(seen)
            classes, waiting = waiting[:count], waiting[count:]
        yield hold_out(dataset.train.labels, dataset.train.groups, classes, HELD_ROWS, random)
        classes = classes[:0]


def _fold(dataset: Dataset, train: Array, held: Array) -> Fold:
    classes = np.flatnonzero(dataset.seen)

    def take(index: Array) -> Rows:
        rows = dataset.train.take(index)
        return replace(rows, labels=np.searchsorted(classes, rows.labels))

    return Fold(classes, take(train), take(held))
