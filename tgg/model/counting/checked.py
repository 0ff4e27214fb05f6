"""A labelled random sample, whose rows are found again among those that are counted."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, many, warn
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.core.evidence.finding import RowFinder
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.blanks import Blanks, as_unanswered
from tgg.read.samples.clear_labels import with_clear_labels
from tgg.read.samples.inputs import as_path
from tgg.read.samples.labelled import read_labelled
from tgg.read.samples.memory import as_chunk, has_named_columns
from tgg.read.samples.photos import PhotoFinder
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.sample_table import table_chunks, with_labels
from tgg.read.samples.samples import ITEM_COLUMN, Samples, class_finder, kind_of, spelling
from tgg.read.samples.targets import targets_for
from tgg.read.samples.usual_names import with_any_roles
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.roles import LABEL_COLUMNS


class Checked:
    """`truth` is (lines, columns), for the model's classes, no class, and then `new_names`.

    Rows are found by their content, or by their ids where the lines have nothing else. Each line
    that is found gets the model's probabilities in `said`, and the number of its value in `values`.
    """

    def __init__(self, source: Any, classifier: Classifier, runtime: Runtime) -> None:
        lines = _read(source, classifier, runtime)
        self.place = lines.place
        self.truth, self.new_names = _truth(lines, classifier)
        self.said = np.zeros((len(lines), len(classifier.names) + 1))
        self.values, self.learned = np.full(len(lines), -1), np.zeros(len(lines), bool)
        self._is_own = np.zeros(len(lines), bool)
        self._ids = [spelling(str(key)) for key in lines.ids]
        self._find, keys = None, self._ids
        if lines.features.size:
            rows = unlabelled_rows(lines)
            self._find = RowFinder(rows, classifier.encoding.extra)
            keys = self._find(rows).tolist()
        self._alike: dict[Any, list[int]] = defaultdict(list)
        for line, key in enumerate(keys):
            self._alike[key].append(line)

    def see(self, batch: Samples, said: Array, values: Array, learned: Array) -> None:
        """Of several copies of a row, a line stands for one: that with its id, or the first."""
        keys: Any = (spelling(str(key)) for key in batch.ids)
        keys = self._find(unlabelled_rows(batch)).tolist() if self._find else keys
        for row, key in ((row, key) for row, key in enumerate(keys) if key in self._alike):
            lines, name = self._alike[key], spelling(str(batch.ids[row]))
            own = [at for at in lines if self._ids[at] == name and not self._is_own[at]]
            if not self._find and self._is_own[lines].any():
                raise batch.error(
                    row,
                    f'id "{name}" is repeated, and {self.place} has only ids to go by. Give '
                    "each row an id of its own, or put the rows themselves in the sample.",
                )
            for at in (own or [at for at in lines if self.values[at] < 0])[:1]:
                self.said[at], self.values[at] = said[row], values[row]
                self.learned[at], self._is_own[at] = learned[row], bool(own)

    def usable(self, counted: str) -> tuple[Array, list[str]]:
        """Which lines count as checked, and notes on the others."""
        lost, learned = int((self.values < 0).sum()), int(self.learned.sum())
        notes = [f"{many(lost, 'row')} of the sample are not among those of {counted}."] * bool(
            lost
        )
        notes += [f"The model has learned {many(learned, 'row')} of the sample."] * bool(learned)
        if not (usable := (self.values >= 0) & ~self.learned).any():
            raise TggError(
                f"{self.place}: none of its rows counts as checked. {' '.join(notes)} Draw a "
                "sample with tgg next --random."
            )
        return usable, [f"{note} Those do not count as checked." for note in notes]


def _read(source: Any, classifier: Classifier, runtime: Runtime) -> Samples:
    encoding, names = classifier.encoding, classifier.names
    # The sample may have the usual names, whatever the columns of the counted rows are called.
    named = tuple(role for role in encoding.reading.named if role in LABEL_COLUMNS)
    encoding = encoding.read_with(encoding.reading.but(named=named))
    batches, blanks = [], Blanks(encoding, classifier.evidence.kept)
    by_id = (with_clear_labels(b, names, targets_for(encoding)) for b in _bare(source, encoding))
    first = next(by_id, None)
    for batch in (
        read_labelled(source, encoding, runtime, names) if first is None else chain([first], by_id)
    ):
        batches.append(replace(batch, digests=batch.row_digests().tolist()))
        limits.check(batch.place, "checked rows", sum(map(len, batches)), limits.CHECKED_ROWS)
        if batch.picked:
            raise TggError(
                f"{batch.place}: its rows were picked as worth labelling, so they are no fair "
                "sample. Draw one with tgg next --random."
            )
        if batch.features.size:
            blanks.see(batch)
    lines = Samples.joined(*batches)
    if blanks.are_unanswered(lines.place):
        lines = as_unanswered(lines)
    if not len(answered := lines.answered()):
        raise TggError(f"{lines.place}: no row has a label yet. Fill them in, or use tgg label.")
    if left := len(lines) - len(answered):
        warn(
            f"{lines.place}: {many(left, 'row')} have no label, and are left out. If those were "
            "skipped as hard, the others are no fair sample."
        )
    return answered


def _bare(source: Any, encoding: Encoding) -> Iterator[Samples]:
    """The lines of a table that has only ids to know its rows by. Nothing for any other source."""
    chunks: Iterator[Chunk] = iter(())
    if (path := as_path(source, encoding)) and not path.is_dir():
        chunks = table_chunks(path, ["id", *LABEL_COLUMNS], encoding.reading)
    elif has_named_columns(source):
        frame = as_chunk("the checked rows", source)
        chunks = iter([with_any_roles(frame, encoding.reading, True, PhotoFinder())])
    content = (ITEM_COLUMN.get(kind_of(encoding)), encoding.features[0])
    for chunk in chunks:
        if "id" not in chunk or any(
            name and name in chunk and chunk.title(name) != chunk.title("id") for name in content
        ):
            return
        lines = Samples(chunk.path, "features", chunk.text("id"), places=chunk.places())
        yield with_labels(lines, chunk, "required")


def _truth(lines: Samples, classifier: Classifier) -> tuple[Array, list[str]]:
    targets, find = targets_for(classifier.encoding), class_finder(classifier.names)
    given = [targets.names(cell, find) for cell in lines.labels]
    new = {spelling(name): name for names in given for name in names if find(name) is None}
    no_class = len(classifier.names)
    column = {key: no_class + 1 + at for at, key in enumerate(new)}
    limits.check_labels(lines.place, len(lines), len(new))
    truth = np.zeros((len(lines), no_class + 1 + len(new)))
    for row, names in zip(truth, given, strict=True):
        found = [column[spelling(n)] if (at := find(n)) is None else at for n in names]
        row[found or no_class] = 1
    return truth, list(new.values())
