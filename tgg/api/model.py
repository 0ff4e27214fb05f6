"""A trained model, as users hold it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tgg.api.explanation import Explanation, separating_attributes
from tgg.base import limits
from tgg.base.devices import choose_device, torch_has_the_cores
from tgg.base.errors import TggError, did_you_mean, some, warn
from tgg.base.vectors import Array, blocks, largest, softmax
from tgg.classifier.classifier import Classifier
from tgg.classifier.first_format import with_class
from tgg.classifier.model_file import Saved, read_model, write_model
from tgg.readers.attributes import NOT_ATTRIBUTES, describe
from tgg.readers.inputs import as_features, as_matrix
from tgg.readers.samples import class_finder
from tgg.readers.tables import Chunk, fold_name, frame_chunk

UNKNOWN = "unknown"
Restriction = str | Sequence[str] | None


def load(path: str | PathLike[str], device: str = "auto") -> "Model":
    """Open a model's folder, such as `data/model`."""
    return Model(read_model(Path(path), choose_device(device)), device)


class Model:
    """`rows` may be an array, a data frame, a path, or a list of image paths.

    `classes` restricts the answers to `"unseen"` classes, or to a list of names.
    """

    def __init__(self, saved: Saved, device: str) -> None:
        self._saved, self._device = saved, device

    @property
    def classes_(self) -> Array:
        return np.array(self._saved.names, object)

    def predict(self, rows: Any, classes: Restriction = None, unknown: bool = False) -> Array:
        """With `unknown`, a row that is far from every class gets the answer "unknown"."""
        return self._top(self._features(rows), 1, classes, unknown)[0][:, 0]

    def predict_proba(self, rows: Any, classes: Restriction = None) -> Array:
        """(rows, classes), in the order of `classes_`."""
        features, allowed = self._features(rows), self._allowed(classes)
        probabilities = np.zeros((len(features), len(self._saved.names)))
        for block, _, part in self._blocks(features, allowed):
            probabilities[block, allowed] = part / part.sum(axis=1, keepdims=True, dtype=np.float64)
        return probabilities

    def explain(self, rows: Any, classes: Restriction = None, top: int = 5) -> list[Explanation]:
        """For each row, its nearest classes and what separates the first from the second."""
        allowed, saved = self._allowed(classes), self._saved
        known = saved.classifier.known
        explanations = []
        for _, embedded, probabilities in self._blocks(self._features(rows), allowed):
            for row, columns, shares in zip(
                embedded, *largest(probabilities, max(top, 2)), strict=True
            ):
                labels = allowed[columns]
                cosines = known.prototypes.vectors[labels] @ row
                names = [saved.names[label] for label in labels]
                nearest = list(zip(names, shares.tolist(), cosines.tolist(), strict=True))
                attributes = []
                if len(labels) > 1:
                    attributes = separating_attributes(
                        known, saved.encoding.columns, row, *labels[:2]
                    )
                explanations.append(Explanation(nearest[:top], attributes[:top]))
        return explanations

    def add_class(self, name: str, description: Any = None, examples: Any = None) -> Self:
        """Add a class, or teach a known one more, with no retraining.

        `description` is text, a mapping from attribute to value, or a vector. A model that was
        trained on text needs nothing but the name.
        """
        saved, name = self._saved, str(name).strip()
        if not name:
            raise TggError("the new class's name is blank. Give it a name.")
        label = class_finder(saved.names)(name)
        if description is None and examples is None:
            if label is not None:
                warn(f'the model already knows "{name}", and nothing new was given.')
                return self
            if not saved.encoding.text_encoder:
                raise TggError(
                    f'class "{name}": this model knows classes by their attributes, so a name is '
                    "not enough. Give its attributes, some examples, or both."
                )
        if description is None and label is None and saved.encoding.text_encoder:
            description = ""
        vector = None if description is None else self._describe(name, description)
        known = saved.classifier.known
        embedded = None
        if examples is not None:
            embedded = known.geometry.projection(self._features(examples))
            if not len(embedded):
                raise TggError(f'class "{name}": there are no examples. Give at least one.')
        names = saved.names if label is not None else [*saved.names, name]
        limits.check(f'class "{name}"', "classes", len(names), limits.CLASSES)
        known = with_class(known, len(saved.names) if label is None else label, vector, embedded)
        classifier = Classifier(known, saved.classifier.network)
        self._saved = replace(saved, names=names, classifier=classifier)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        write_model(Path(path), self._saved)

    def _features(self, rows: Any) -> Array:
        return as_features(rows, self._saved.encoding, self._device)

    def _allowed(self, classes: Restriction) -> Array:
        names = self._saved.names
        if classes is None:
            return np.arange(len(names))
        if isinstance(classes, str) and classes == "unseen":
            allowed = np.flatnonzero(self._saved.classifier.known.prototypes.doubt > 0)
            if not len(allowed):
                raise TggError(
                    "every class of this model has training rows, so none is unseen. "
                    "Name the classes to choose from, or add one."
                )
            return allowed
        find = class_finder(names)
        asked = [str(name).strip() for name in ([classes] if isinstance(classes, str) else classes)]
        for name in asked or [""]:
            if find(name) is None:
                hint = did_you_mean(name, names) or f" It has {some(names)}."
                raise TggError(f'the model has no class "{name}".{hint}')
        return np.unique(np.array([find(name) for name in asked]))

    def _blocks(self, features: Array, allowed: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Each block's slice, its projected rows, and its probabilities among `allowed`."""
        classifier = self._saved.classifier
        known = classifier.known
        temperature = known.calibration.temperature
        if known.prototypes.doubt[allowed].all():
            temperature = known.calibration.unseen_temperature
        with torch_has_the_cores():
            for block in blocks(len(features), len(known.counts)):
                embedded = classifier.project(features[block])
                logits = classifier.logits(embedded).take(allowed, axis=1)
                yield block, embedded, softmax(logits / temperature)

    def _top(
        self, features: Array, count: int, classes: Restriction, unknown: bool
    ) -> tuple[Array, Array]:
        """The likeliest names and their probabilities. An unknown row's first is NaN."""
        allowed, known = self._allowed(classes), self._saved.classifier.known
        if unknown and UNKNOWN in self._saved.names:
            raise TggError(f'the model has a class called "{UNKNOWN}". Leave that option off.')
        shape = (len(features), min(count, len(allowed)))
        names, shares = np.empty(shape, object), np.empty(shape)
        choices = self.classes_[allowed]
        for block, embedded, probabilities in self._blocks(features, allowed):
            columns, shares[block] = largest(probabilities, shape[1])
            names[block] = choices[columns]
            if unknown:
                closest = (embedded @ known.prototypes.vectors[allowed].T).max(axis=1)
                far = closest < known.calibration.unknown_below
                names[block][far, 0], shares[block][far, 0] = UNKNOWN, np.nan
        return names, shares

    def _describe(self, name: str, description: Any) -> Array:
        encoding = self._saved.encoding
        if isinstance(description, str):
            description = {"description": description} if description else {}
        if isinstance(description, Mapping) or hasattr(description, "items"):
            cells = {str(key): ["" if v is None else str(v)] for key, v in description.items()}
            table = frame_chunk(f'class "{name}"', pa.table(cells | {"name": [name]}))
            return self._describe_table(table)[0]
        vector = as_matrix(description, "the description's values").ravel()
        width = self._saved.classifier.known.descriptions.shape[1]
        if len(vector) != width:
            raise TggError(
                f'class "{name}": the description has {len(vector)} values, but the model\'s have '
                f"{width}: {some(encoding.attribute_names(width))}. Give one for each."
            )
        return vector

    def _describe_table(self, table: Chunk) -> Array:
        encoding = self._saved.encoding
        columns = [column.name for column in encoding.columns]
        given, expected = table.others(NOT_ATTRIBUTES), set(map(fold_name, columns))
        if columns and not given:
            raise TggError(
                f"{table.path}: this model knows classes by their attributes, not by text. "
                f"Give values for {some(columns)}."
            )
        for column in given:
            if fold_name(column) not in expected:
                hint = did_you_mean(column, columns) or " Remove it."
                raise TggError(f'{table.path}: the model has no attribute "{column}".{hint}')
        return describe(table, encoding, self._device)
