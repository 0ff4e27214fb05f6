"""Every change to a file of labels, kept in a hidden file beside it.

It shows what an earlier version held, and so what a stale copy lacks, and what a model has learned.
"""

import json
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tgg.core.writing.drafts import beside
from tgg.labelling.entries import Cells

Lines = dict[int, Cells]


class Change(NamedTuple):
    """The `lines` that a version changed, with None for one that went.

    `copy` is None for a change of ours, and else the version of the copy that someone edited.
    """

    version: int
    copy: int | None
    lines: dict[int, Cells | None]


class History:
    """A line of JSON for each change. Use it under the lock of the file of `labels`."""

    def __init__(self, labels: Path) -> None:
        self._labels, self._path = labels, beside(labels.resolve(), ".history.jsonl")
        self.id = f"t{secrets.token_hex(4)}"
        self._changes: list[Change] = []

    @property
    def version(self) -> int:
        return self._changes[-1].version if self._changes else 0

    def load(self, file: str | None) -> None:
        """Read the changes of the file with that id, or else of whichever was here last."""
        records = []
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, LookupError, TypeError):  # A kill may have cut one short.
                key, version, copy, lines = json.loads(line)
                records.append((key, Change(version, copy, {int(k): lines[k] for k in lines})))
        self.id = file or (records[-1][0] if records else self.id)
        self._changes = [change for key, change in records if key == self.id]

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)

    def note(self, change: Change) -> None:
        self._changes.append(change)
        self._path.touch(0o600)
        with suppress(OSError):  # It holds the file's rows, so it is as private.
            shutil.copymode(self._labels, self._path)
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([self.id, *change]))

    def latest(self) -> Lines:
        return _replayed(self._changes)

    def at(self, version: int | None) -> Lines | None:
        """None for a version that is not on record."""
        if version is None or version not in {change.version for change in self._changes}:
            return None
        return _replayed(change for change in self._changes if change.version <= version)

    def in_copy(self, version: int) -> Lines:
        """What a copy that was made of that version held when it was last saved."""
        return _replayed(c for c in self._changes if c.version <= version or c.copy == version)

    def edited_outside(self) -> set[int]:
        """The lines whose last change was not ours."""
        last = {key: change.copy for change in self._changes for key in change.lines}
        return {key for key, copy in last.items() if copy is not None}


def _replayed(changes: Iterable[Change]) -> Lines:
    lines = {key: cells for change in changes for key, cells in change.lines.items()}
    return {key: cells for key, cells in lines.items() if cells}
