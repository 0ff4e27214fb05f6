"""The form that every data set takes once it has been read and checked."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from tgg.base.vectors import Array


@dataclass(frozen=True)
class Rows:
    """Labelled rows. Rows that share a group number are never divided between folds."""

    ids: Array
    labels: Array
    features: Array
    groups: Array

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Array | slice) -> "Rows":
        return Rows(self.ids[index], self.labels[index], self.features[index], self.groups[index])

    def joined(self, other: "Rows") -> "Rows":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Rows(*map(np.concatenate, pairs))


def numbered_rows(labels: Array, features: Array) -> Rows:
    """Rows with ids from 1, each in a group of its own."""
    numbers = np.arange(len(labels))
    return Rows(numbers + 1, labels, features, numbers)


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
    """Which weights an encoder had (a commit, or a folder's digest), and how it was pooled."""

    model_config = ConfigDict(frozen=True)

    revision: str
    pooling: str
    probe: tuple[float, ...] = ()  # From its vector for a fixed input, to know a copy by.


class Encoding(BaseModel):
    """How input becomes features and descriptions, so that later input is treated alike.

    An encoder with no pin is pooled as models of format 1 were. `shared` says how classes get
    vectors in the rows' own space: from their names through the encoder, or from columns.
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

    def attribute_names(self, width: int) -> list[str]:
        names: list[str] = []
        for column in self.columns:
            names += [f"{column.name}={value}" for value in column.categories] or [column.name]
        return names or [f"t{number}" for number in range(width)]


class Info(BaseModel):
    """What a data set is, in words for the report and in facts for later stages."""

    model_config = ConfigDict(frozen=True)

    name: str
    features: str
    descriptions: str
    splits: str
    encoding: Encoding
    parts: list[int] = []
    validation_classes: list[int] = []
    notes: list[str] = []


@dataclass(frozen=True)
class Dataset:
    """All that fitting may see: every class's description, and the training rows.

    `named` is each class's vector in the rows' own space, where there is one. With nothing else to
    describe the classes, `descriptions` is the same.
    """

    info: Info
    names: list[str]
    descriptions: Array
    train: Rows
    named: Array | None = None

    @property
    def seen(self) -> Array:
        return np.bincount(self.train.labels, minlength=len(self.names)) > 0


@dataclass(frozen=True)
class Fetched:
    """`held_out` is the rows that we kept from fitting, as against those marked for testing."""

    dataset: Dataset
    test: Rows
    held_out: Rows


def numbered_features(width: int) -> list[str]:
    return [f"f{number}" for number in range(width)]


def number_columns(names: list[str], descriptions: Array) -> list[Column]:
    means = zip(names, descriptions.mean(axis=0).tolist(), strict=True)
    return [Column(name=name, kind="number", fill=[mean]) for name, mean in means]
