"""Rows' ids, which users may repeat or leave blank."""

from collections.abc import Sequence

import numpy as np

from tgg.core.base.errors import warn
from tgg.core.base.vectors import firsts
from tgg.read.samples.samples import Samples


class RepeatedIds:
    """Counts repeated ids over a file of any length, at eight bytes a row."""

    def __init__(self) -> None:
        self._seen, self._count, self._first = np.empty(0, np.int64), 0, ""

    def note(self, samples: Samples) -> None:
        if isinstance(samples.ids, range):
            return
        rows = [row for row, key in enumerate(samples.ids) if key not in ("", None)]
        keys = np.array([hash(str(samples.ids[row])) for row in rows], np.int64)
        places = self._seen.searchsorted(keys)
        again = (firsts(keys) < np.arange(len(keys))) | (np.append(self._seen, -1)[places] == keys)
        if again.any() and not self._count:
            row = rows[again.argmax()]
            self._first = f'{samples.where(row)}: id "{samples.ids[row]}" is repeated'
        self._count += int(again.sum())
        self._seen = np.sort(np.append(self._seen, np.sort(keys)), kind="stable")

    def report(self) -> None:
        if self._count:
            warn(
                f"{self._first} (repeats in all: {self._count:,}). Every row is kept, but a join "
                "on these ids would mix them up."
            )


def distinct_ids(ids: Sequence[str]) -> list[str]:
    """Make the ids unique: a blank or repeated one gets its row's number too."""
    first = {key: row for row, key in reversed(list(enumerate(ids)))}
    return [k if k and first[k] == row else f"{k} #{row + 1}".strip() for row, k in enumerate(ids)]
