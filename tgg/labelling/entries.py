"""The lines of a file of labels, and the rows that they stand for."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tgg.core.base.digests import digests_of
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import NONE
from tgg.core.writing.spreadsheet import as_typed
from tgg.encoders.encoders import Runtime
from tgg.read.samples.labels import NO_LABELS
from tgg.read.samples.photos import PhotoFinder
from tgg.read.samples.sample_table import chunk_samples, expected_in, read_labels
from tgg.read.samples.samples import CHECKED, LEARNED, PICKED, STAMP, SUGGESTED, Samples, encoded
from tgg.read.samples.targets import targets_for
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk

OUR_COLUMNS = (SUGGESTED, PICKED, LEARNED, CHECKED, STAMP)
KNOWN_COLUMNS = ("id", "text", "path", "label", "labels", "group", *OUR_COLUMNS)
STAMP_FORM = re.compile(r"(t[\da-f]{8})-(\d{1,9})-([\da-f]{16})")
# A line's cells by column. The answer is under "label", whatever the file calls it.
Cells = dict[str, str]


class Stamp(NamedTuple):
    """On every line: the file's id, its version when it was written, and the row's digest."""

    file: str
    version: int
    key: int

    def __str__(self) -> str:
        return f"{self.file}-{self.version}-{self.key.to_bytes(8, signed=True).hex()}"

    @classmethod
    def of(cls, cells: Cells) -> "Stamp | None":
        if not (found := STAMP_FORM.fullmatch(cells.get(STAMP, ""))):
            return None
        return cls(found[1], int(found[2]), int.from_bytes(bytes.fromhex(found[3]), signed=True))


def answer_in(cells: Cells | None) -> str | None:
    """A blank is a skip, unless the row was learned: then its label has been taken back."""
    return None if not cells or (cells[LEARNED] and not cells["label"]) else cells["label"]


@dataclass(frozen=True)
class Entry:
    """One line of the file. `row` is the same encoded, or empty where its photo has gone."""

    cells: Cells
    row: Samples

    @property
    def label(self) -> str:
        return self.cells["label"]

    @property
    def answer(self) -> str | None:
        return answer_in(self.cells)

    def but(self, changes: Cells) -> "Entry":
        return replace(self, cells=self.cells | changes)

    def answered(self, label: str) -> "Entry":
        """With another label, or with a blank that is a skip."""
        learned = self.cells[LEARNED] if label else ""
        return self.but({"label": label, LEARNED: learned, CHECKED: ""})


Entries = dict[int, Entry]


@dataclass(frozen=True)
class EntryReader:
    """Encodes lines whose paths start at `folder`.

    A photo that is not there may have `moved`, to be found by its id and path. Failing that, or if
    the file now holds another photo, the model may have `kept` the row with its digest.
    """

    folder: Path
    encoding: Encoding
    runtime: Runtime
    moved: Callable[[str, Path], Path | None]
    kept: Callable[[int], Samples]

    def __call__(self, chunk: Chunk) -> Iterator[tuple[int, Entry]]:
        kind, columns = expected_in(chunk, self.encoding)
        samples = chunk_samples(chunk, kind, columns, PhotoFinder(folder=self.folder))
        lines, present = self._cells(chunk, samples), list(range(len(chunk)))
        if kind == "photos":
            samples = replace(samples, items=list(map(self._photo, lines, samples.items)))
            present = [row for row, path in enumerate(samples.items) if path and path.is_file()]
        numbered = replace(samples, ids=range(len(chunk))).take(present)
        read = encoded(numbered, self.encoding, self.runtime)
        places = {row: place for place, row in enumerate(read.ids)}
        ids, digests = [samples.ids[row] for row in read.ids], read.row_digests().tolist()
        read, stamped = replace(read, ids=ids, digests=digests), set[int]()
        for row, cells in enumerate(lines):
            sample, stamp = read.take([places[row]] if row in places else []), Stamp.of(cells)
            key = sample.digests[0] if len(sample) else digests_of([cells.get("path", "")])[0]
            if kind == "photos" and stamp and stamp.key not in stamped:
                stamped.add(stamp.key)
                key, sample = stamp.key, sample if key == stamp.key else self.kept(stamp.key)
            yield int(key), Entry(cells, sample)

    def _cells(self, chunk: Chunk, samples: Samples) -> list[Cells]:
        ours = {fold_name(name): name for name in (*self.encoding.row_columns, *KNOWN_COLUMNS)}
        table = {ours.get(fold_name(n), n): list(map(as_typed, chunk.text(n))) for n in chunk.names}
        said = [NONE if cell == NO_LABELS else cell for cell in read_labels(chunk)["labels"]]
        column = targets_for(self.encoding).column
        table = dict(("label", said) if k == column else (k, v) for k, v in table.items())
        # With a point, whichever mark a spreadsheet has saved them with.
        table |= dict(zip(samples.columns, samples.features.T.astype(str).tolist(), strict=False))
        table |= {name: [""] * len(chunk) for name in OUR_COLUMNS if name not in table}
        return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]

    def _photo(self, cells: Cells, path: Path) -> Path:
        """Where a line's photo is now. Its cell is mended if it has moved."""
        if not path or path.is_file() or not (found := self.moved(cells.get("id", ""), path)):
            return path
        cells["path"] = str(found)
        return found


def rows_of(entries: Iterable[Entry], no_rows: Samples) -> Samples:
    """The entries' rows as one batch, with their labels. `no_rows` is an empty batch like it."""
    entries = list(entries)
    rows = [entry.row for entry in entries]
    return replace(
        no_rows,
        ids=[row.ids[0] for row in rows],
        labels=[entry.label for entry in entries],
        groups=[entry.cells.get("group", "") for entry in entries],
        digests=[row.digests[0] for row in rows],
        features=np.concatenate([no_rows.features, *(row.features for row in rows)]),
    )


def lessons_in(entries: Entries) -> Entries:
    """The lines that a model learns."""
    return {key: entry for key, entry in entries.items() if entry.label and len(entry.row)}
