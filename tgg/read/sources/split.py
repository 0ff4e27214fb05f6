"""Test rows for a source that marks none, and what a split can and cannot measure."""

from dataclasses import replace

import numpy as np

from tgg.core.base.errors import many, some, warn
from tgg.core.base.settings import FetchSettings
from tgg.core.base.vectors import Array, firsts, members_by_class
from tgg.core.data.dataset import Dataset, Fetched
from tgg.core.data.folds import (
    FEWEST_HELD_CLASSES,
    FEWEST_SEEN_CLASSES,
    FEWEST_SHARED_CLASSES,
    make_folds,
)
from tgg.core.data.rows import UNASKED

FEWEST_CLASSES_FOR_FIRM_SCORE, FEWEST_ROWS_FOR_FIRM_SCORE = 10, 50
FEWEST_ROWS_TO_SCORE_A_CLASS = 3


def draw_test_rows(dataset: Dataset, options: FetchSettings, seed: int) -> Fetched:
    """Hold out classes and rows for scoring if that is possible, else rows alone, else nothing."""
    draw = _draw_for_several if dataset.info.encoding.several else _draw_for_one
    nothing = dataset.train.take(slice(0))
    return draw(dataset, options, seed) or Fetched(dataset, nothing, nothing)


def _draw_for_one(dataset: Dataset, options: FetchSettings, seed: int) -> Fetched | None:
    """Only described classes can play unseen, and enough stay seen for validation to do so too."""
    rows, described = dataset.train, dataset.info.encoding.describes
    classes = np.unique(rows.labels)
    count = max(round(options.held_classes * len(classes)), FEWEST_HELD_CLASSES)
    spared = {min(count, len(classes) - n) for n in (FEWEST_SEEN_CLASSES, FEWEST_SHARED_CLASSES)}
    counts = sorted((n for n in spared if described and n >= FEWEST_HELD_CLASSES), reverse=True)
    useful: list[tuple[Array, Array]] = []
    for count in [*counts, 0] if len(rows) else []:
        random = np.random.default_rng([seed, 0])
        held = random.permutation(classes)[:count]
        train, test = hold_out(rows.labels, rows.groups, held, options.held_rows, random)
        kept = np.unique(rows.labels[train])
        enough = np.isin(rows.labels[test], kept).any() or (
            count and len(test) >= FEWEST_ROWS_TO_SCORE_A_CLASS * count
        )
        if enough and len(kept) == len(classes) - count:
            useful.append((train, test))
    if not useful:
        return None
    train, test = next((pair for pair in useful if _validates(dataset, pair[0], seed)), useful[0])
    held_out = np.setdiff1d(np.arange(len(rows)), train)
    return Fetched(replace(dataset, train=rows.take(train)), rows.take(test), rows.take(held_out))


def _draw_for_several(dataset: Dataset, options: FetchSettings, seed: int) -> Fetched | None:
    """Hold out rows, and among many named labels hide some from the training rows.

    All rows then count as held out, so that the exported model learns the hidden labels too.
    """
    rows, random, seen = dataset.train, np.random.default_rng([seed, 0]), dataset.seen
    if len(np.unique(rows.groups)) < 2:
        return None
    train, test = hold_out(rows.labels, rows.groups, rows.labels[:0], options.held_rows, random)
    can_spare = dataset.named is not None and seen.sum() >= FEWEST_SHARED_CLASSES
    count = max(round(options.held_classes * seen.sum()), FEWEST_HELD_CLASSES) * can_spare
    fitted = rows.take(train)
    fitted.marked[:, random.permutation(np.flatnonzero(seen))[:count]] = UNASKED
    return Fetched(replace(dataset, train=fitted), rows.take(test), rows)


def hold_out(
    labels: Array, groups: Array, classes: Array, share: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """The rows to fit and the rows to score: those of `classes`, and a share of the others.

    No group is divided. A row of `classes` whose group is fitted is therefore in neither.
    """
    # Numbered as they first appear, so that a project's test rows are those of earlier releases.
    groups = np.unique(firsts(groups), return_inverse=True)[1]
    counts = np.bincount(labels)
    unseen = np.isin(np.arange(len(counts)), classes)
    wanted = np.maximum(1, np.round(share * counts))
    held = np.bincount(groups, ~unseen[labels]) == 0
    taken = np.bincount(labels[held[groups]], minlength=len(counts))
    members = members_by_class(groups, len(held))
    for group in random.permutation(np.flatnonzero(~held)):
        of_group = labels[members[group]]
        if (taken[of_group] >= wanted[of_group]).all():
            continue
        present, sizes = np.unique(of_group, return_counts=True)
        empties_a_class = ((taken[present] + sizes >= counts[present]) & ~unseen[present]).any()
        needed = (taken[present] == 0).any() or taken[present].sum() < wanted[present].sum()
        if needed and not empties_a_class:
            held[group] = True
            taken[present] += sizes
    train = np.flatnonzero(~held[groups] & ~unseen[labels])
    return train, np.flatnonzero(held[groups])


def split_notes(fetched: Fetched, seed: int, marked: bool) -> list[str]:
    """Say what a split can and cannot measure. With `marked`, the source chose the test rows."""
    if marked and not len(fetched.test):
        return [
            "Accuracy cannot be measured: no test row is left. Mark new, labelled rows as test, or "
            "mark none to have some held out."
        ]
    several = fetched.dataset.info.encoding.several
    return _notes_for_several(fetched) if several else _notes_for_one(fetched, seed)


def _notes_for_several(fetched: Fetched) -> list[str]:
    dataset, notes = fetched.dataset, []
    if len(fetched.held_out):
        held = many(len(fetched.test), "row")
        if len(hidden := np.flatnonzero((dataset.train.marked == UNASKED).any(axis=0))):
            held += f", and the labels {some(dataset.names[at] for at in hidden)}"
        notes.append(f"Held out for scoring: {held}. The final model learns them.")
    if 0 < len(fetched.test) < FEWEST_ROWS_FOR_FIRM_SCORE:
        notes.append("So few rows are scored that the figures are rough.")
    return notes


def _notes_for_one(fetched: Fetched, seed: int) -> list[str]:
    dataset, test = fetched.dataset, fetched.test.labels
    names, train = dataset.names, dataset.train.labels
    scored, of_seen = np.setdiff1d(test, train), int(np.isin(test, train).sum())
    unseen = int((~dataset.seen).sum())
    notes = []
    if len(fetched.held_out):
        held = f"{of_seen:,} rows"
        if len(scored):
            listed = some(names[label] for label in scored)
            held = f"{len(scored)} whole classes ({listed}), and {held} of the others"
        notes.append(f"Held out for scoring: {held}. The exported model learns from them too.")
    if not len(train):
        notes.append("There are no training rows, so classes are known by their vectors alone.")
    elif not _validates(dataset, np.arange(len(train)), seed):
        notes.append(
            "There are too few classes, rows or groups to draw a validation fold, so settings are "
            "fixed, not tuned."
        )
    if not len(test):
        cause = "too few rows or groups to hold any out" if len(train) else "no labelled rows"
        return [*notes, f"Accuracy cannot be measured: there are {cause}."]
    if not len(scored):
        notes.append(f"Chance would score {100 / len(names):.1f}% among {len(names):,} classes.")
    else:
        notes.append(
            f"Chance would score {100 / unseen:.1f}% among the {unseen:,} unseen classes (zsl), "
            f"and {100 / len(names):.1f}% among all {len(names):,} (gzsl)."
        )
    if not of_seen:
        notes.append("No test row is of a seen class, so seen accuracy and hm cannot be measured.")
    if not len(scored):
        notes.append("No test row is of an unseen class, so zsl and hm cannot be measured on test.")
    elif len(scored) < FEWEST_CLASSES_FOR_FIRM_SCORE:
        rough = f"only {len(scored)} unseen classes are scored, so the estimate is rough"
        warn(f"{rough}. Try other seeds, or add classes.")
        notes.append(f"{rough.capitalize()}.")
    return notes


def _validates(dataset: Dataset, train: Array, seed: int) -> bool:
    """Whether those training rows are enough to draw a validation fold from."""
    bare = replace(dataset.train, features=dataset.train.features[:, :0]).take(train)
    return len(make_folds(replace(dataset, train=bare), seed)) > 1
