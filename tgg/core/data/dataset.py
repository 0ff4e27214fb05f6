"""The form that every data set takes once it has been read and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, field_serializer

from tgg.core.base.digests import digests_of
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.settings import Precision
from tgg.core.base.vectors import Array
from tgg.core.data.rows import Origin, Rows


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

    @field_serializer("reading")
    def _stored(self, reading: Reading) -> dict[str, Any]:
        return {"columns": reading.columns}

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


def number_columns(names: list[str], descriptions: Array) -> list[Column]:
    means = zip(names, descriptions.mean(axis=0).tolist(), strict=True)
    return [Column(name=name, kind="number", fill=[mean]) for name, mean in means]
