"""Samples as they are read, before any encoding: features, photos or texts, and their labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from tgg.core.base.digests import digests_of, number_digests
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import PILE_LABELS, Encoding, Rows
from tgg.encoders.encoders import Runtime, encode_images, encode_texts
from tgg.read.tables.cells import fold_text
from tgg.read.tables.tables import fold_name
from tgg.read.tables.usable import check_values

Kind = Literal["features", "photos", "texts"]
# The columns that we add to tables of rows to label.
SUGGESTED, PICKED, LEARNED, CHECKED = "suggested", "tgg_picked", "tgg_learned", "tgg_checked"
NOT_FEATURES: tuple[str, ...] = (
    "id",
    "label",
    "labels",
    "label text",
    "split",
    "group",
    "path",
    "text",
)
NOT_FEATURES += tuple(map(fold_name, (SUGGESTED, PICKED, LEARNED, CHECKED)))
THINGS = {"features": "row", "photos": "photo", "texts": "text"}
ITEM_COLUMN = {"photos": "path", "texts": "text"}
LISTS = ("ids", "items", "labels", "splits", "groups", "places", "digests", "codes")
DECIMAL = re.compile(r"-?\d{1,30}(\.\d{1,30}([eE][-+]?\d\d?)?|,00?)")
SPLITS = dict.fromkeys(["train", "training"], "train")
SPLITS |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")
SPLITS |= dict.fromkeys(["test", "testing", "eval", "evaluation"], "test")
INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))
ENCODED_AT_ONCE = 4_096


@dataclass(frozen=True)
class Samples:
    """Some rows of one kind. Each list is empty, or has an entry a row.

    `items` are the photos or the texts, which may also stand beside `features`. `places` say
    where each row is, as the start of an error. Photos and texts get `digests` as they are encoded.
    `codes` are the numbers that a file has beside its labels' names, and `own` is all its columns.
    With `several`, each label is a cell of a `labels` column.
    """

    place: str
    kind: Kind
    ids: Sequence[Any]
    items: list[Any] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    features: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))
    digests: Sequence[int] = ()
    picked: bool = False  # For labelling, and so not at random.
    codes: list[str] = field(default_factory=list)
    own: pa.Table | None = None
    several: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def error(self, row: int, problem: str) -> TggError:
        return TggError(f"{self.where(row)}: {problem}")

    def where(self, row: int) -> str:
        return self.places[row] if self.places else f"{self.place}, row {row + 1}"

    def take(self, rows: Iterable[int]) -> "Samples":
        index = list(rows)
        lists: dict[str, Any] = {
            name: [values[row] for row in index]
            for name in LISTS
            if (values := getattr(self, name))
        }
        features = self.features[index] if len(self.features) else self.features
        own = self.own and self.own.take(np.array(index, np.int64))
        return replace(self, features=features, own=own, **lists)

    def answered(self) -> "Samples":
        """Without the rows whose label is blank."""
        return self.take(row for row, label in enumerate(self.labels) if label)

    def joined(self, *others: "Samples") -> "Samples":
        """They are of one source, and so have the same lists."""
        parts = [own for own in (self, *others) if len(own)] or [self]
        lists: dict[str, Any] = {
            name: [value for own in parts for value in getattr(own, name)] for name in LISTS
        }
        lists["own"] = parts[0].own and pa.concat_tables(part.own for part in parts)
        return replace(self, features=np.concatenate([own.features for own in parts]), **lists)

    @property
    def filled(self) -> Sequence[int]:
        """The rows whose text or path is not blank."""
        if self.kind == "features":
            return range(len(self))
        return [row for row, item in enumerate(self.items) if item != ""]

    @property
    def photos(self) -> dict[int, Any]:
        """By their digests, once they are encoded."""
        return dict(zip(self.digests, self.items, strict=False)) if self.kind == "photos" else {}

    def row_digests(self) -> Array:
        """Once they are encoded. Rows of the user's own numbers are known by those."""
        return np.array(self.digests) if len(self.digests) else number_digests(self.features)

    def as_rows(self, labels: Array, marks: Array | None = None) -> Rows:
        """Once they are encoded. `labels` are their classes' numbers."""
        digests = self.row_digests()
        groups, named = digests.copy(), [row for row, name in enumerate(self.groups) if name]
        groups[named] = digests_of(f"group\0{fold_name(self.groups[row])}" for row in named)
        return Rows(np.array(self.ids, object), labels, self.features, groups, digests, marks)

    def pieces(self) -> Iterator["Samples"]:
        """Small enough to encode at once."""
        if self.kind == "features":
            yield self
            return
        for start in range(0, len(self), ENCODED_AT_ONCE):
            yield self.take(range(start, min(start + ENCODED_AT_ONCE, len(self))))


def encoded(samples: Samples, encoding: Encoding, runtime: Runtime) -> Samples:
    """With features. Blank rows, and photos that cannot be read, are named and left out."""
    if samples.kind == "features":
        check_values(samples.features, samples.columns, samples.where)
        if encoding.inner and samples.features.shape[1] == len(encoding.features):
            return replace(
                samples, features=np.pad(samples.features, [(0, 0), (0, encoding.inner)])
            )
        return samples
    check_kind(samples.place, samples.kind, encoding)
    samples = without_blanks(samples)
    if not len(samples):
        return replace(samples, features=np.empty((0, len(encoding.row_columns)), np.float32))
    if samples.kind == "texts":
        digests = text_digests(samples.items)
        features = encode_texts(samples.items, encoding, runtime)
    else:
        read, features, digests = encode_images(samples.items, encoding, runtime)
        samples = samples.take(read)
    return replace(samples, features=features, digests=digests.tolist())


def without_blanks(samples: Samples) -> Samples:
    if len(filled := samples.filled) == len(samples):
        return samples
    first = samples.where(samples.items.index(""))
    warn(blanks_line(first, samples.kind, len(samples) - len(filled), "left out"))
    return samples.take(filled)


def blanks_line(first: str, kind: Kind, count: int, fate: str) -> str:
    others = f", as are {count - 1:,} more. These {count:,} rows are" if count > 1 else ". 1 row is"
    return f"{first}: the {ITEM_COLUMN[kind]} is blank{others} {fate}."


def text_digests(texts: Iterable[str]) -> Array:
    """Texts that differ in letter case and spacing alone are one row."""
    return digests_of(fold_text(" ".join(text.split())) for text in texts)


def pile_label(name: str) -> int | None:
    """What a label means that is no class's name: a blank, or "none"."""
    return PILE_LABELS.get(spelling(name) if name.isalpha() else name)


def kind_of(encoding: Encoding) -> Kind:
    return "photos" if encoding.image_encoder else "texts" if encoding.text_rows else "features"


def check_kind(place: object, given: Kind, encoding: Encoding) -> None:
    if given != (kind := kind_of(encoding)):
        trained, remedy = {
            "features": ("feature columns", f"a table with {some(encoding.features, 3)}"),
            "photos": ("photos", 'photos, or a table with a "path" column'),
            "texts": ("texts", 'texts, or a table with a "text" column'),
        }[kind]
        found = "images" if given == "photos" else given
        raise TggError(
            f"{place}: this model was trained on {trained}, not on {found}. Give {remedy}."
        )


def sides(splits: Sequence[str], has_test: bool) -> list[str]:
    """Validation rows are trained on, as folds are drawn anyway, unless no others are to test."""
    side = {"train": "train", "test": "test", "val": "train" if has_test else "test"}
    return [side[split] for split in splits]


def spelling(name: str) -> str:
    """The form in which labels are compared. Tools write 1 as 1.0, or letters at full width."""
    name = unicodedata.normalize("NFKC", name).translate(INVISIBLE)
    if DECIMAL.fullmatch(name) and (value := Decimal(name.replace(",", "."))) == int(value):
        return str(int(value))
    return fold_name(name)


def class_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Finds a class by its name, or by a spelling of it that fits no other."""
    spellings = defaultdict(list)
    for label, name in enumerate(names):
        spellings[spelling(name)].append(label)
    exact = {name: label for label, name in enumerate(names)}

    def find(name: str) -> int | None:
        if name in exact:
            return exact[name]
        close = spellings.get(spelling(name), [])
        return close[0] if len(close) == 1 else None

    return find
