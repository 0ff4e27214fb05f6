"""Gathers what a user says of classes, and teaches it to a model in one step."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tgg.core.base import limits
from tgg.core.base.errors import TggError, did_you_mean, some, warn
from tgg.core.base.slips import MOST_SLIPS, slips
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding
from tgg.core.data.rows import Origin, Rows
from tgg.core.writing.spreadsheet import as_typed
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.model.examples import encoding_to_teach, examples_of, labelled_examples
from tgg.read.classes.attributes import NOT_ATTRIBUTES, class_names, read_class_table
from tgg.read.classes.descriptions import describe_classes
from tgg.read.samples.memory import as_chunk, as_matrix
from tgg.read.samples.samples import Samples, class_finder, encoded, spelling
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.typed import frame_chunk

FEWEST_SAMPLED_ROWS_A_CLASS = 4


class Teaching:
    """Collects names, descriptions and rows. `finish` builds the model that has learned them."""

    def __init__(
        self, classifier: Classifier, runtime: Runtime, encoding: Encoding | None = None
    ) -> None:
        """`encoding` is that of rows which come encoded, and may have a new scale or notice."""
        self._classifier, self._runtime = classifier, runtime
        self._encoding = encoding or encoding_to_teach(classifier)
        self._is_adapted = encoding is not None
        self._names, self._find = list(classifier.names), class_finder(classifier.names)
        self._head = head_for(classifier.encoding)
        self._new: dict[str, int] = {}
        self._descriptions: dict[int, Array] = {}
        self._named: dict[int, Array] = {}
        self._examples: list[Samples] = []
        self._withdrawn: Rows | None = None
        self.changed: set[str] = set()

    def one_class(self, name: str, description: Any, examples: Any) -> None:
        name = self._names[label := self._label(name)]
        if isinstance(description, str):
            description = {"description": description} if description.strip() else None
        if hasattr(description, "items"):
            self._describe(_one_row(name, description))
        elif description is not None:
            self._describe_by_vector(label, description)
        elif examples is None:
            self.names_alone([name])
        if examples is not None:
            self._examples += examples_of(name, examples, self._encoding, self._runtime)
            if not any(len(part) for part in self._examples):
                raise TggError(f'class "{name}": there are no examples. Give at least one.')

    def names_alone(self, names: Iterable[str]) -> None:
        for name in names:
            if self._label(name) < len(self._classifier.names):
                warn(f'the model already knows "{name}", and nothing new was given.')

    def table(self, table: Any) -> None:
        if isinstance(table, str | PathLike):
            self._describe(read_class_table(Path(table), self._encoding.reading)[0])
        else:
            self._describe(as_chunk("the table", table))

    def labelled(self, examples: Any, labels: Any) -> None:
        given = (examples, labels, list(self._names), self._classifier, self._runtime)
        self._examples += labelled_examples(*given)

    def samples(self, samples: Samples, withdrawn: Rows | None = None) -> None:
        """Encoded rows, blank where they are of the pile. `withdrawn` rows lose their labels."""
        self._examples.append(samples)
        self._withdrawn = withdrawn or self._withdrawn

    def vectors(self, label: int, description: Array, named: Array | None) -> None:
        self._keep([label], description[None], None if named is None else named[None])

    @property
    def rows_read(self) -> int:
        return sum(bool(label) for part in self._examples for label in part.labels)

    def finish(self) -> Classifier:
        if not self._is_adapted:
            self._adapt()
        classifier, rows = self._classifier, self._rows()
        limits.check("the model", "classes", len(self._names), limits.CLASSES)
        shown = set(np.flatnonzero(rows.counts(len(self._names))).tolist())
        self._describe_by_name(shown)
        changed = {*shown, *self._descriptions, *self._named}
        if not (changed or len(rows)):
            return classifier
        suspect = slips(self._names[len(classifier.names) :], classifier.names)
        for typed, known in list(suspect.items())[:MOST_SLIPS]:
            warn(f'"{typed}" is added as a new class. Did you mean "{known}"?')
        if rest := list(suspect)[MOST_SLIPS:]:
            warn(f"these too are one slip from a known class: {some(rest)}.")
        grown = self._head.teach(
            classifier, self._classes(), rows, self._withdrawn, self._origins(rows)
        )
        self.changed = {self._names[label] for label in changed}
        grown, made = grown.edited_from(classifier), classifier.followed.classes
        # A class that is described no longer stands or falls with its answers.
        described = {self._names[label] for label in self._descriptions}
        made = tuple(name for name in made if name not in described)
        return replace(grown, followed=grown.followed.but(classes=made))

    def _adapt(self) -> None:
        """The first rows that a model is taught give it a scale or a notice, and are encoded so."""
        items = (item for part in self._examples for item in part.items_by_digest.values())
        if not (encoding := adapted_to(self._encoding, items)).encodes_as(self._encoding):
            self._examples = [encoded(part, encoding, self._runtime) for part in self._examples]
        self._encoding = encoding

    def _classes(self) -> Dataset:
        """The model's classes and the new ones. What was not said of a new class is NaN."""
        old = self._classifier.evidence.dataset.encoded_as(self._encoding)

        def updated(vectors: Array, given: dict[int, Array]) -> Array:
            more = len(self._names) - len(vectors)
            vectors = np.pad(vectors, [(0, more), (0, 0)], constant_values=np.nan)
            for label, vector in given.items():
                vectors[label] = vector
            return vectors

        named = None if old.named is None else updated(old.named, self._named)
        descriptions = updated(old.descriptions, self._descriptions)
        return replace(old, names=self._names, descriptions=descriptions, named=named)

    def _label(self, name: str) -> int:
        """The class's number. A name that the model lacks gets the next one."""
        if not (name := as_typed(str(name).strip())):
            raise TggError("the new class's name is blank. Give it a name.")
        if (label := self._find(name)) is None:
            # Single letters may differ by case alone, as in an alphabet.
            label = self._new.setdefault(spelling(name) if name[1:] else name, len(self._names))
            self._names += [name] * (label == len(self._names))
        return label

    def _row_label(self, cell: str) -> int:
        """The number for a row's answer. It makes new classes, but none that is called "none"."""

        def find(name: str) -> int | None:
            label = self._find(name)
            return self._new.get(spelling(name)) if label is None else label

        targets = self._head.targets
        return targets.label(cell, [self._label(name) for name in targets.names(cell, find)])

    def _rows(self) -> Rows:
        kept = self._classifier.evidence.kept
        given = [digest for part in self._examples for digest in part.row_digests()]
        taken, parts = (
            set(kept.ids[~np.isin(kept.digests, given)]),
            [replace(kept.take(slice(0)), marks=None)],
        )
        for part in self._examples:
            unique = (isinstance(key, str) and key and key not in taken for key in part.ids)
            ids = [
                k if is_unique else f"{part.place}: {k}"
                for k, is_unique in zip(part.ids, unique, strict=True)
            ]
            number = {name: self._row_label(name) for name in dict.fromkeys(part.labels)}
            labels = np.array([number[name] for name in part.labels], np.int64)
            parts.append(replace(part, ids=ids).as_rows(labels))
        marks = self._head.targets.marks(self._examples, self._names)
        return replace(Rows.joined(*parts), marks=marks)

    def _origins(self, rows: Rows) -> Array:
        """A small table, or one of few classes, is no random sample: it holds corrections, say."""
        origins = np.repeat(
            [part.origin for part in self._examples], list(map(len, self._examples))
        )
        counts = rows.take(origins == Origin.RANDOM).counts(len(self._names))
        is_sample = counts.mean() >= FEWEST_SAMPLED_ROWS_A_CLASS and np.median(counts) > 0
        return np.where((origins == Origin.RANDOM) & (not is_sample), Origin.PICKED, origins)

    def _describe_by_name(self, shown: set[int]) -> None:
        """Describe new classes by their names. Where that cannot be, each must be `shown` a row."""
        encoding = self._encoding
        told = self._named if encoding.shared == "names" else self._descriptions | self._named
        bare = [label for label in self._new.values() if label not in told]
        by_text = encoding.text_encoder and not encoding.columns and encoding.shared == "none"
        if bare and (by_text or encoding.shared == "names"):
            given = dict(self._descriptions)
            names = [self._names[label] for label in bare]
            table = frame_chunk("the new classes", pa.table({"name": names}))
            self._keep(bare, *describe_classes(table, encoding, self._runtime))
            self._descriptions |= given
        elif lacking := [self._names[label] for label in bare if label not in shown]:
            known_by, remedy = "their examples", "some examples"
            if encoding.columns:
                known_by, remedy = "their attributes", "its attributes, some examples, or both"
            elif encoding.shared == "columns":
                known_by, remedy = "vectors", "a --table with its vector, some examples, or both"
            raise TggError(
                f'class "{lacking[0]}": this model knows classes by {known_by}, so a name is not '
                f"enough. Give {remedy}.{did_you_mean(lacking[0], self._classifier.names)}"
            )

    def _describe_by_vector(self, label: int, values: Any) -> None:
        name, encoding = self._names[label], self._encoding
        vector = as_matrix(values, "the description's values").ravel()
        width = self._classifier.evidence.dataset.descriptions.shape[1]
        has_attributes = bool(encoding.columns) and len(vector) == width
        if encoding.shared == "columns" and len(vector) == len(encoding.features):
            if not has_attributes:
                self._describe(_one_row(name, dict(zip(encoding.features, vector, strict=True))))
                return
        elif len(vector) != width:
            raise TggError(
                f'class "{name}": the description has {len(vector)} values, but the model\'s have '
                f"{width}: {some(encoding.attribute_names(width))}. Give one for each."
            )
        self._descriptions[label] = vector

    def _describe(self, table: Chunk) -> None:
        """Take descriptions from a table of classes. What it does not say of a known one stays."""
        encoding, known = self._encoding, self._classifier.evidence.dataset.descriptions
        labels = np.array([self._label(name) for name in class_names(table)])
        self._check_columns(table)
        has_columns = bool(table.others(NOT_ATTRIBUTES))
        if not has_columns and "description" not in table:
            return  # Names alone are left to `finish`.
        base = np.full((len(labels), known.shape[1]), np.nan, np.float32)
        is_known = labels < len(known)
        base[is_known] = known[labels[is_known]]
        if encoding.columns and encoding.shared == "names" and is_known.all():
            encoding = encoding.model_copy(update={"shared": "none"})  # No encoder need load.
        descriptions, named = describe_classes(table, encoding, self._runtime, base)
        texts = table.text("description") if "description" in table else [""] * len(labels)
        told = np.flatnonzero(~is_known | has_columns | np.array(list(map(bool, texts))))
        self._keep(
            labels[told].tolist(), descriptions[told], None if named is None else named[told]
        )

    def _keep(self, labels: list[int], descriptions: Array, named: Array | None) -> None:
        for row, label in enumerate(labels):
            if not np.isnan(descriptions[row]).any():
                self._descriptions[label] = descriptions[row]
            if named is not None:
                self._named[label] = named[row]

    def _check_columns(self, table: Chunk) -> None:
        encoding = self._encoding
        columns = [column.name for column in encoding.columns]
        given = table.others(NOT_ATTRIBUTES)
        if columns and not given and "description" in table:
            raise TggError(
                f"{table.path}: this model knows classes by their attributes, not by text. "
                f"Give values for {some(columns)}."
            )
        columns += encoding.features if encoding.shared == "columns" else []
        expected = set(map(fold_name, columns))
        for column in given:
            if fold_name(column) not in expected:
                hint = did_you_mean(column, columns) or " Remove it."
                raise TggError(f'{table.path}: the model has no attribute "{column}".{hint}')


def _one_row(name: str, values: Any) -> Chunk:
    cells = {
        str(key): ["" if value is None else str(value)]
        for key, value in values.items()
        if fold_name(str(key)) != "name"
    }
    return frame_chunk(f'class "{name}"', pa.table(cells | {"name": [name]}))
