"""The form that every data set takes once it has been read and checked."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from tgg.core.base.digests import digests_of, number_digests
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.settings import Precision
from tgg.core.base.vectors import Array

# The labels of a pile's rows: not labelled yet, and found to be of no class.
UNLABELLED, NO_CLASS = -1, -2
UNASKED, JOINED_BY = -1, ";"
NONE = "none"
PILE_LABELS = {NONE: NO_CLASS, "": UNLABELLED}  # As they are written, from the lower number up.


class Origin(IntEnum):
    """How labelled rows were come by: gathered class by class, as in folders or a benchmark; drawn
    at random, as a whole table is taken to be; or picked as worth labelling.
    """

    BY_CLASS, RANDOM, PICKED = range(3)


@dataclass(frozen=True)
class Rows:
    """Labelled rows, each known by a digest of its content: its text, pixels or own numbers.

    Rows that share a group are never divided between folds. A row with none has its digest there.
    With several labels a row, `labels` is 0 and `marks` has a column a label: 1 where the row
    has it, 0 where it does not, and UNASKED where nobody has said.
    """

    ids: Array
    labels: Array
    features: Array
    groups: Array
    digests: Array
    marks: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Array | slice) -> "Rows":
        return Rows(*(part[index] for part in self._parts))

    def joined(self, *others: "Rows") -> "Rows":
        """These rows and then the others. If any have no marks, as in a pile, all lose theirs."""
        columns = zip(*(rows._parts for rows in (self, *others)), strict=False)
        return Rows(*map(np.concatenate, columns))

    def among(self, classes: Array) -> "Rows":
        """The rows of those classes, which are sorted, with labels that index them."""
        if self.marks is not None:
            return replace(self, marks=self.marks[:, classes])
        inside = np.isin(self.labels, classes)
        rows = self if inside.all() else self.take(inside)
        return replace(rows, labels=np.searchsorted(classes, rows.labels))

    def moved(self, old: int, new: int) -> "Rows":
        """With every row of class `old` given to class `new`."""
        if self.marks is None:
            return replace(self, labels=np.where(self.labels == old, new, self.labels))
        marks = self.marks.copy()
        marks[:, new], marks[:, old] = marks[:, [old, new]].max(axis=1), UNASKED
        return replace(self, marks=marks)

    def classes_of(self, row: int) -> list[int]:
        if self.marks is None:
            return [int(self.labels[row])]
        return np.flatnonzero(self.marks[row] > 0).tolist()

    def counts(self, classes: int) -> Array:
        """How many of the rows have each class."""
        if self.marks is not None:
            return np.count_nonzero(self.marks > 0, axis=0)
        return np.bincount(self.labels[self.labels >= 0], minlength=classes)

    @property
    def marked(self) -> Array:
        assert self.marks is not None
        return self.marks

    @property
    def _parts(self) -> list[Array]:
        return [part for part in vars(self).values() if part is not None]


def numbered_rows(labels: Array, features: Array) -> Rows:
    """Rows with ids from 1 and no groups."""
    digests = number_digests(features)
    return Rows(np.arange(len(labels)) + 1, labels, features, digests, digests)


class Column(BaseModel):
    """How one column of a table of classes becomes numbers. `fill` stands in for a blank.

    `answers` is what the marks of a yes/no column meant in training.
    """

    name: str
    kind: Literal["number", "yes/no", "category"]
    categories: list[str] = []
    fill: list[float] = []
    answers: dict[str, float] = {}


class Pin(BaseModel):
    """Which weights an encoder had (a commit, or a folder's digest), and how it was pooled.

    `layers` are the depths of the inner layers that are kept, from 0 to 1. With `whole`, a text is
    read without its markup and in pieces. Earlier releases read its start, as it stood.
    """

    model_config = ConfigDict(frozen=True)

    revision: str
    pooling: str
    probe: tuple[float, ...] = ()  # From its vector for a fixed input, to know a copy by.
    layers: tuple[float, ...] = ()
    precision: Precision = "float32"
    whole: bool = False
    unrelated: float = 0.0  # The usual cosine between texts that have nothing in common.


class Encoding(BaseModel):
    """How input becomes features and descriptions, so that later input is treated alike.

    An encoder with no pin is pooled as models of format 1 were. `shared` says how classes get
    vectors in the rows' own space: from their names through the encoder, or from columns.
    A row has its `features`, `inner` numbers from the encoder's inner layers, and then `words`
    columns that hold the numbers of a text's words. The last two are all zero in a row that came
    without them. With `several`, a row has any number of labels. `notice` has the keys of the
    sentences that nearly every text shares, and is None until some texts have been learned from.
    `scales` has the black and white of each kind of frame, an image of more than 8 bits, that has
    been learned from. It is None in a model of an earlier release, which scales each frame alone.
    """

    features: list[str]
    columns: list[Column] = []
    image_encoder: str | None = None
    text_encoder: str | None = None
    prompt: str = "NAME"
    image_pin: Pin | None = None
    text_pin: Pin | None = None
    text_rows: bool = False
    shared: Literal["none", "names", "columns"] = "none"
    inner: int = 0
    words: int = 0
    notice: tuple[str, ...] | None = None
    reading: Reading = PLAIN
    several: bool = False
    scales: tuple[tuple[str, float, float], ...] | None = None

    @property
    def row_columns(self) -> list[str]:
        extra = (("inner", self.inner), ("word", self.words))
        return self.features + [f"{name}{at}" for name, count in extra for at in range(count)]

    @property
    def extra(self) -> int:
        """How many columns follow the last vector."""
        return self.inner + self.words

    def read_with(self, reading: Reading) -> "Encoding":
        return self.model_copy(update={"reading": reading})

    def with_scales(self, scales: tuple[tuple[str, float, float], ...] | None) -> "Encoding":
        return self.model_copy(update={"scales": scales})

    @property
    def unadapted(self) -> "Encoding":
        """Without what it took from rows, and so free to take that from others."""
        scales = () if self.image_encoder else self.scales
        return self.model_copy(update={"scales": scales, "notice": None})

    def adapted_as(self, other: "Encoding") -> "Encoding":
        return self.model_copy(update={"scales": other.scales, "notice": other.notice})

    def encodes_as(self, other: "Encoding") -> bool:
        """Whether the two took the same from their rows."""
        return (self.scales, self.notice or ()) == (other.scales, other.notice or ())

    def last_vectors(self, features: Array) -> Array:
        """Rows without their inner layers and words."""
        return features[:, : features.shape[1] - self.extra]

    def without_words(self, features: Array) -> Array:
        return features[:, : features.shape[1] - self.words]

    @property
    def describes(self) -> bool:
        """Whether classes have descriptions. Otherwise they are known by their rows alone."""
        return bool(self.columns or self.text_encoder or self.shared != "none")

    def attribute_names(self, width: int) -> list[str]:
        names: list[str] = []
        for column in self.columns:
            names += [f"{column.name}={value}" for value in column.categories] or [column.name]
        return names or [f"t{number}" for number in range(width)]


class Info(BaseModel):
    """What a data set is, in words for the report and in facts for later stages.

    `test_copies` counts the test rows that are not scored, because they copy other rows.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    features: str
    descriptions: str
    splits: str
    encoding: Encoding
    parts: list[int] = []
    validation_classes: list[int] = []
    notes: list[str] = []
    test_copies: int = 0
    origin: Origin = Origin.BY_CLASS  # Of the training rows.


def info_for(encoding: Encoding, validation_classes: Sequence[int] = ()) -> Info:
    """The little that a stored model knows of its data set: no words for a report."""
    words: dict[str, Any] = dict.fromkeys(("name", "features", "descriptions", "splits"), "")
    return Info(**words, encoding=encoding, validation_classes=list(validation_classes))


@dataclass(frozen=True)
class Dataset:
    """All that fitting may see: every class's description, and the training rows.

    `named` is each class's vector in the rows' own space, where there is one. With nothing else to
    describe the classes, `descriptions` is the same. A row of NaN in either says nothing.
    The `pile` is training rows that have no class.
    """

    info: Info
    names: list[str]
    descriptions: Array
    train: Rows
    named: Array | None = None
    pile: Rows | None = None

    @property
    def seen(self) -> Array:
        return self.counts > 0

    @property
    def counts(self) -> Array:
        return self.train.counts(len(self.names))

    @property
    def described(self) -> Array:
        return ~np.isnan(self.descriptions[:, 0])

    @cached_property
    def keys(self) -> Array:
        return digests_of(self.names)

    def without_inner(self, rows: Rows) -> Rows:
        return replace(rows, features=self.info.encoding.last_vectors(rows.features))

    @property
    def plain(self) -> "Dataset":
        """This data set without inner layers and without its pile, for methods that use neither."""
        plain = self.encoded_as(self.info.encoding.model_copy(update={"inner": 0, "words": 0}))
        return replace(plain, train=self.without_inner(self.train), pile=None)

    def encoded_as(self, encoding: Encoding) -> "Dataset":
        return replace(self, info=self.info.model_copy(update={"encoding": encoding}))

    def among(self, classes: Array) -> "Dataset":
        """Those classes, which are sorted, and their rows. The pile is left out."""
        chosen = np.flatnonzero(np.isin(classes, self.info.validation_classes)).tolist()
        return Dataset(
            self.info.model_copy(update={"validation_classes": chosen}),
            [self.names[label] for label in classes],
            self.descriptions[classes],
            self.train.among(classes),
            None if self.named is None else self.named[classes],
        )

    def with_classes(self, other: "Dataset") -> "Dataset":
        """This data set with the other's classes appended, but not its rows."""
        named = None if other.named is None else np.concatenate([self.named, other.named])
        descriptions = np.concatenate([self.descriptions, other.descriptions])
        return replace(self, names=self.names + other.names, descriptions=descriptions, named=named)


@dataclass(frozen=True)
class Fetched:
    """A data set and its test rows. `held_out` has those that we drew, not the user.

    `items` has each row's photo or text, by its digest.
    """

    dataset: Dataset
    test: Rows
    held_out: Rows
    items: Mapping[int, Any] = field(default_factory=dict)


def numbered_features(width: int) -> list[str]:
    return [f"f{number}" for number in range(width)]


def number_columns(names: list[str], descriptions: Array) -> list[Column]:
    means = zip(names, descriptions.mean(axis=0).tolist(), strict=True)
    return [Column(name=name, kind="number", fill=[mean]) for name, mean in means]


def as_cell(names: Sequence[str]) -> str:
    """Several labels as one text. It is a JSON list where joining would be ambiguous."""
    is_plain = names and not any(JOINED_BY in name or name[0] in "[({" for name in names)
    return JOINED_BY.join(names) if is_plain else json.dumps(list(names), ensure_ascii=False)
