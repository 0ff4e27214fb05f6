"""Copies of a row, a text or a photo: kept in one group, and never scored."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from tgg.core.base.digests import number_digests
from tgg.core.base.vectors import Array, firsts
from tgg.core.data.dataset import Encoding, Fetched
from tgg.core.data.groups import merged, with_near_copies_grouped
from tgg.core.data.rows import Rows


def with_copies_grouped(rows: Rows, is_test: Array, encoding: Encoding) -> Rows:
    """Merge groups that share a row, or nearly. Test rows are merged apart, to shape no fold."""
    groups = rows.groups.copy()
    for side in (~is_test, is_test):
        part = rows if side.all() else rows.take(side)
        part = replace(part, groups=merged(part.groups, np.arange(len(part)), firsts(part.digests)))
        groups[side] = with_near_copies_grouped(part, encoding).groups
    return replace(rows, groups=groups)


def copy_notes(rows: Rows, is_test: Array, names: Sequence[str]) -> list[str]:
    notes, originals = [], firsts(rows.digests)
    trained = np.flatnonzero(~is_test)
    if copies := len(trained) - len(np.unique(originals[trained])):
        notes.append(f"{copies:,} rows are copies of others, and stay with them in every split.")
    answers = _answers(rows)
    if len(differing := np.flatnonzero(answers != answers[originals])):
        pair = originals[differing[0]], differing[0]
        example = " and ".join(f'"{rows.ids[at]}" ({_label_names(rows, at, names)})' for at in pair)
        notes.append(
            f"{len(differing):,} rows are copies of a row of another class, such as {example}. "
            "Keep one label for each."
        )
    return notes


def without_test_copies(fetched: Fetched, scoring: bool) -> Fetched:
    """Drop the test rows that copy training rows, or other test rows with the same labels.

    Without `scoring`, the copies are only counted in a note.
    """
    dataset, test = fetched.dataset, fetched.test
    trained = np.isin(test.digests, dataset.train.digests)
    repeated = ~trained
    repeated[np.unique(np.column_stack([test.digests, _answers(test)]), True, axis=0)[1]] = False
    notes = [
        f"{copies.sum():,} of the {len(test):,} test rows are copies of {originals}, such as "
        f'"{test.ids[copies.argmax()]}"{", and are not scored" * scoring}.'
        for originals, copies in (("training rows", trained), ("other test rows", repeated))
        if copies.any()
    ]
    if not notes:
        return fetched
    copies = (trained | repeated) & scoring
    changes = {"notes": [*dataset.info.notes, *notes], "test_copies": int(copies.sum())}
    dataset = replace(dataset, info=dataset.info.model_copy(update=changes))
    return replace(fetched, dataset=dataset, test=test.take(~copies))


def _answers(rows: Rows) -> Array:
    """A number for each row, which is equal for rows that have the same labels."""
    return rows.labels if rows.marks is None else number_digests(rows.marks)


def _label_names(rows: Rows, at: int, names: Sequence[str]) -> str:
    return ";".join(compress(names, rows.take(slice(at, at + 1)).counts(len(names))))
