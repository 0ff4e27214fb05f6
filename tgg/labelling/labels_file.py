"""A person's labels, in a CSV that is whole at every moment, and that writers can share.

A spreadsheet may save a copy that it opened rounds ago. What was edited in that copy counts, and
whatever else has been answered since is put back: a three-way merge.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

import pyarrow as pa

from tgg.core.base.errors import TggError, many, warn
from tgg.core.writing.drafts import locked
from tgg.core.writing.files import atomic
from tgg.core.writing.privacy import Barriers
from tgg.core.writing.spreadsheet import save_csv
from tgg.labelling.entries import Cells, Entries, Entry, EntryReader, Stamp, answer_in
from tgg.labelling.history import Change, History, Lines
from tgg.read.samples.samples import CHECKED, LEARNED, PICKED, STAMP, SUGGESTED
from tgg.read.samples.targets import targets_for
from tgg.read.tables.roles import LABEL_COLUMNS
from tgg.read.tables.tables import read_chunks
from tgg.read.tables.typed import frame_chunk

ANSWER_COLUMNS = ("label", LEARNED, CHECKED, PICKED)


class LabelsFile:
    """The file's lines, by their rows' digests, in the order in which they were answered.

    `barriers` are those of the pile, whose rows the file copies. `notices` tell of what was changed
    other than by an answer, and `reloads` counts the times that someone else wrote the file.
    """

    def __init__(self, path: Path, reader: EntryReader, barriers: Barriers) -> None:
        self.path, self.barriers, self.history = path, barriers, History(path)
        self.notices: list[str] = []
        self.reloads = 0
        self._reader, self._targets = reader, targets_for(reader.encoding)
        self._entries: Entries = {}
        self._lock, self._status = RLock(), tuple[int, ...]()
        with locked(path):
            if not self._status_now():  # Whoever deletes the file between two runs starts again.
                self.history.clear()

    def entries(self) -> Entries:
        """The lines as they are on disk now. The result is never changed in place."""
        with self._lock:
            if self._status_now() != self._status:
                with locked(self.path):
                    self._reload()
            return self._entries

    @contextmanager
    def changing(self) -> Iterator[Entries]:
        with self._lock, locked(self.path):
            before = self.entries()
            yield (entries := dict(before))
            old, new = _lines(before), _lines(entries)
            if new != old:
                changed = _changes(old, new)
                self._write(entries, version := self.history.version + bool(changed))
                if changed:  # Second, since a kill in between then looks like an outside edit.
                    self.history.note(Change(version, None, changed))

    def tell(self, notice: str) -> None:
        self.notices.append(notice)
        warn(f"{self.path}: {notice[0].lower()}{notice[1:]}")

    def entries_of(self, lines: Lines) -> Entries:
        """Encode lines that the file had once."""
        if not lines:
            return {}
        header, *rows = self._table(lines, self.history.version)
        table = pa.table(list(map(list, zip(*rows, strict=True))), header)
        return dict(self._reader(frame_chunk(str(self.path), table)))

    def _reload(self) -> None:
        status, history = self._status_now(), self.history
        entries = dict(self._read()) if status else {}
        theirs = _lines(entries)
        stamps = Counter(stamp[:2] for stamp in map(Stamp.of, theirs.values()) if stamp)
        file, copy = stamps.most_common(1)[0][0] if stamps else (None, 0)
        history.load(file)
        edits = _changes(history.in_copy(copy), theirs)
        if edits:
            history.note(Change(max(history.version, copy) + 1, copy, edits))
        latest = history.latest()
        missed = _changes(theirs, latest)
        for key, cells in missed.items():
            if cells is None:
                del entries[key]
            elif key in entries:
                entries[key] = entries[key].but({name: cells[name] for name in ANSWER_COLUMNS})
        entries |= self.entries_of({key: latest[key] for key in latest if key not in entries})
        has_moved = any(
            cells.get("path") != latest.get(key, cells).get("path") for key, cells in theirs.items()
        )
        if missed or has_moved:
            self._write(entries, history.version)
        else:
            self._entries, self._status = entries, status
        self.reloads += 1
        if missed:
            self.tell(
                "An older copy of the file was saved. Its edits count, and the newer answers were "
                f"put back for {many(len(missed), 'row')}."
            )

    def _read(self) -> Iterator[tuple[int, Entry]]:
        for chunk in read_chunks(self.path, LABEL_COLUMNS, empty=True):
            if next((name for name in LABEL_COLUMNS if name in chunk), "") != self._targets.column:
                raise TggError(
                    f"{self.path}: of this file and the model, one has one label a row, and the "
                    "other several. Choose another file with --labels."
                )
            chunk.require([SUGGESTED, LEARNED])
            if len(chunk):
                yield from self._reader(chunk)

    def _write(self, entries: Entries, version: int) -> None:
        table = self._table(_lines(entries or self._entries), version)
        with atomic(self.path, self.barriers) as draft:
            save_csv(draft, table if entries else table[:1])
        self._entries, self._status = entries, self._status_now()

    def _table(self, lines: Lines, version: int) -> list[list[str]]:
        """The header and the rows, with the head's column of answers and its mark for a skip."""
        names = list({name: 0 for cells in lines.values() for name in [*cells, STAMP]})
        table = [[self._targets.column if name == "label" else name for name in names]]
        for key, cells in lines.items():
            stamp = str(Stamp(self.history.id, version, key))
            cells = cells | {"label": cells["label"] or self._targets.unanswered, STAMP: stamp}
            table.append([cells.get(name, "") for name in names])
        return table

    def _status_now(self) -> tuple[int, ...]:
        found = self.path.stat() if self.path.exists() else None
        return (found.st_ino, found.st_mtime_ns, found.st_size) if found and found.st_size else ()


def _lines(entries: Entries) -> Lines:
    return {key: entry.cells for key, entry in entries.items()}


def _changes(old: Lines, new: Lines) -> dict[int, Cells | None]:
    """The lines whose answers differ, as they are in `new`."""

    def said(cells: Cells | None) -> tuple[str, bool] | None:
        answer = answer_in(cells)
        return None if answer is None or not cells else (answer, bool(cells[CHECKED]))

    return {key: new.get(key) for key in old | new if said(old.get(key)) != said(new.get(key))}


def check_labels_file(path: Path) -> None:
    """Refuse a file that `tgg label` did not start, since it is rewritten at every answer."""
    if path.suffix.lower() != ".csv":
        raise TggError(f"{path}: labels are kept as .csv. Give a name with that ending.")
    is_written = path.exists() and path.stat().st_size
    if is_written and LEARNED not in next(read_chunks(path, LABEL_COLUMNS, empty=True)):
        raise TggError(
            f"{path}: it exists, and is not a file of labels that tgg label wrote. Choose "
            "another with --labels. To teach the model this one, use tgg add --examples."
        )
