"""A person's labels, in a CSV that is whole at every moment, and that writers can share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock

import numpy as np

from tgg.core.base.digests import digests_of
from tgg.core.base.errors import TggError
from tgg.core.data.dataset import NONE, Encoding
from tgg.core.writing.drafts import locked
from tgg.core.writing.files import atomic
from tgg.core.writing.privacy import PUBLIC, Barriers
from tgg.core.writing.spreadsheet import as_typed, save_csv
from tgg.encoders.encoders import Runtime
from tgg.read.samples.labels import NO_LABELS
from tgg.read.samples.sample_table import chunk_samples, expected_in, read_labels
from tgg.read.samples.samples import CHECKED, LEARNED, PICKED, SUGGESTED, Samples, encoded
from tgg.read.samples.targets import targets_for
from tgg.read.tables.cells import fold_name
from tgg.read.tables.roles import LABEL_COLUMNS
from tgg.read.tables.tables import read_chunks

KNOWN_COLUMNS = (
    "id",
    "text",
    "path",
    SUGGESTED,
    "label",
    "labels",
    "group",
    PICKED,
    LEARNED,
    CHECKED,
)


@dataclass(frozen=True)
class Entry:
    """One line of the file. `row` is the same encoded, or empty where its photo cannot be read.

    A blank label is a skip, or a label that was taken back after the model had `learned` it.
    """

    cells: dict[str, str]
    row: Samples

    @property
    def label(self) -> str:
        return self.cells["label"]

    @property
    def learned(self) -> str:
        return self.cells[LEARNED]

    @property
    def answer(self) -> str | None:
        return None if self.learned and not self.label else self.label

    def but(self, changes: dict[str, str]) -> "Entry":
        return replace(self, cells=self.cells | changes)


Entries = dict[int, Entry]


class LabelsFile:
    """The file's lines, by their rows' digests, in the order in which they were answered.

    `barriers` are those of the pile, whose rows the file copies.
    """

    def __init__(
        self, path: Path, encoding: Encoding, runtime: Runtime, barriers: Barriers = PUBLIC
    ) -> None:
        self.barriers, self._targets = barriers, targets_for(encoding)
        self.path, self._encoding, self._runtime = path, encoding, runtime
        self._entries: Entries = {}
        self._stamp: tuple[int, ...] | None = None
        self._lock = RLock()

    def entries(self) -> Entries:
        """The lines as they are on disk now. The result is never changed in place."""
        with self._lock:
            if (stamp := self._stamp_now()) != self._stamp:
                self._entries, self._stamp = dict(self._read()) if stamp else {}, stamp
            return self._entries

    @contextmanager
    def changing(self) -> Iterator[Entries]:
        with self._lock, locked(self.path):
            yield (entries := dict(self.entries()))
            before, lines = (
                [entry.cells for entry in side.values()] for side in (self._entries, entries)
            )
            if lines == before:
                return
            before, lines = (list(map(self._as_written, side)) for side in (before, lines))
            header = list({name: 0 for cells in lines or before for name in cells})
            rows = ([cells.get(name, "") for name in header] for cells in lines)
            with atomic(self.path, self.barriers) as draft:
                save_csv(draft, [header, *rows])
            self._entries, self._stamp = entries, self._stamp_now()

    def _stamp_now(self) -> tuple[int, ...] | None:
        found = self.path.stat() if self.path.exists() else None
        return (found.st_ino, found.st_mtime_ns, found.st_size) if found and found.st_size else None

    def _read(self) -> Iterator[tuple[int, Entry]]:
        ours = {fold_name(name): name for name in (*self._encoding.row_columns, *KNOWN_COLUMNS)}
        for chunk in read_chunks(self.path, LABEL_COLUMNS, empty=True):
            if (
                next((name for name in LABEL_COLUMNS if name in chunk), None)
                != self._targets.column
            ):
                raise TggError(
                    f"{self.path}: of this file and the model, one has one label a row, and the "
                    "other several. Choose another file with --labels."
                )
            chunk.require([SUGGESTED, LEARNED])
            if not len(chunk):
                continue
            kind, columns = expected_in(chunk, self._encoding)
            samples = chunk_samples(chunk, kind, columns, self.path.parent)
            read = encoded(replace(samples, ids=range(len(chunk))), self._encoding, self._runtime)
            digests = read.row_digests().tolist()
            places = {row: place for place, row in enumerate(read.ids)}
            read = replace(read, ids=[samples.ids[row] for row in read.ids], digests=digests)
            table = {
                ours.get(fold_name(n), n): list(map(as_typed, chunk.text(n))) for n in chunk.names
            }
            said = [NONE if cell == NO_LABELS else cell for cell in read_labels(chunk)["labels"]]
            column = self._targets.column
            table = dict(("label", said) if k == column else (k, v) for k, v in table.items())
            # With a point, whichever mark a spreadsheet has saved them with.
            table |= dict(zip(columns, samples.features.T.astype(str).tolist(), strict=False))
            for row in range(len(chunk)):
                cells = {name: column[row] for name, column in table.items()}
                sample = read.take([places[row]] if row in places else [])
                key = sample.digests[0] if len(sample) else digests_of([ascii(cells)])[0]
                lacking = {name: "" for name in (PICKED, CHECKED) if name not in cells}
                yield int(key), Entry(cells | lacking, sample)

    def _as_written(self, cells: dict[str, str]) -> dict[str, str]:
        """An entry keeps its answer under "label". The file has the head's column and its skip."""
        answer = (self._targets.column, cells["label"] or self._targets.unanswered)
        return dict(answer if key == "label" else (key, cell) for key, cell in cells.items())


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


def rows_of(entries: list[Entry], no_rows: Samples) -> Samples:
    """The entries' rows as one batch, with their labels. `no_rows` is an empty batch like it."""
    rows = [entry.row for entry in entries]
    return replace(
        no_rows,
        ids=[row.ids[0] for row in rows],
        labels=[entry.label for entry in entries],
        groups=[entry.cells.get("group", "") for entry in entries],
        digests=[row.digests[0] for row in rows],
        features=np.concatenate([no_rows.features, *(row.features for row in rows)]),
    )
