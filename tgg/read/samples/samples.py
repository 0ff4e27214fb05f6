"""A batch of rows as it is read (features, photos or texts, with any labels), and its encoding."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from tgg.core.base.digests import digests_of, number_digests
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import ROLES
from tgg.core.base.vectors import Array
from tgg.core.data.rows import PILE_LABELS, Origin, Rows
from tgg.read.tables.cells import fold_name, fold_text
from tgg.read.tables.usable import check_values

if TYPE_CHECKING:
    from tgg.core.data.dataset import Encoding

Kind = Literal["features", "photos", "texts"]
# What a reader does with a source's labels and splits: nothing, read any that are there, or insist.
LabelUse = Literal["ignored", "optional", "required"]
# The columns that we add to tables of rows to label.
SUGGESTED, PICKED, LEARNED, CHECKED = "suggested", "tgg_picked", "tgg_learned", "tgg_checked"
STAMP = "tgg_stamp"
# What the column PICKED says of the rows of a random sample, which a model is not to learn.
SAMPLED = "sample"
NOT_FEATURES: tuple[str, ...] = (*ROLES, "label text", "split", "group")
NOT_FEATURES += tuple(map(fold_name, (SUGGESTED, PICKED, LEARNED, CHECKED, STAMP)))
THINGS = {"features": "row", "photos": "photo", "texts": "text"}
ITEM_COLUMN = {"photos": "path", "texts": "text"}
ROW_FIELDS = ("ids", "items", "labels", "splits", "groups", "places", "digests", "codes", "strata")
DECIMAL_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30}([eE][-+]?\d\d?)?|,00?)")
SPLIT_WORDS = dict.fromkeys(["train", "training"], "train")
SPLIT_WORDS |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")
SPLIT_WORDS |= dict.fromkeys(["test", "testing", "eval", "evaluation"], "test")
INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))
ROWS_ENCODED_AT_ONCE = 4_096


@dataclass(frozen=True)
class Samples:
    """A batch of rows of one kind. Each list is empty, or has an entry a row.

    `items` are the photos or the texts, which may also stand beside `features`. `places` say where
    each row is, as the start of an error. Photos and texts get `digests` as they are encoded.
    `codes` are the numbers that a file has beside its labels' names, and `all_columns` is its whole
    Arrow table. With `several`, each label is a cell of a `labels` column.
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
    origin: Origin = Origin.RANDOM
    codes: list[str] = field(default_factory=list)
    strata: list[str] = field(default_factory=list)  # The cells of the column to count by.
    all_columns: Any = None
    several: bool = False
    sampled_from: int = 0  # The rows of a pile, if these are only some of them.

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def picked(self) -> bool:
        return self.origin == Origin.PICKED

    def error(self, row: int, problem: str) -> TggError:
        return TggError(f"{self.where(row)}: {problem}")

    def where(self, row: int) -> str:
        return self.places[row] if self.places else f"{self.place}, row {row + 1}"

    def take(self, rows: Iterable[int]) -> Samples:
        index = list(rows)
        lists: dict[str, Any] = {
            name: [values[row] for row in index]
            for name in ROW_FIELDS
            if (values := getattr(self, name))
        }
        features = self.features[index] if len(self.features) else self.features
        table = self.all_columns and self.all_columns.take(np.array(index, np.int64))
        return replace(self, features=features, all_columns=table, **lists)

    def answered(self) -> Samples:
        """The rows whose label is not blank."""
        return self.take(row for row, label in enumerate(self.labels) if label)

    def joined(self, *others: Samples) -> Samples:
        """Concatenate batches of one source, which fill the same fields."""
        parts = [part for part in (self, *others) if len(part)] or [self]
        lists: dict[str, Any] = {
            name: [value for part in parts for value in getattr(part, name)] for name in ROW_FIELDS
        }
        if table := parts[0].all_columns:
            import pyarrow as pa  # An export runs without it.

            table = pa.concat_tables(part.all_columns for part in parts)
        features = np.concatenate([part.features for part in parts])
        return replace(self, features=features, all_columns=table, **lists)

    @property
    def filled(self) -> Sequence[int]:
        """The positions of the rows whose text or path is not blank."""
        if self.kind == "features":
            return range(len(self))
        return [row for row, item in enumerate(self.items) if item != ""]

    @property
    def items_by_digest(self) -> dict[int, Any]:
        """The photos or texts of encoded rows."""
        return {} if self.kind == "features" else dict(zip(self.digests, self.items, strict=False))

    def row_digests(self) -> Array:
        """The digests of encoded rows: of their photos or texts, or else of their features."""
        return np.array(self.digests) if len(self.digests) else number_digests(self.features)

    def as_rows(self, labels: Array, marks: Array | None = None) -> Rows:
        """Turn encoded rows into `Rows`. `labels` are their classes' numbers."""
        digests = self.row_digests()
        groups, named = digests.copy(), [row for row, name in enumerate(self.groups) if name]
        groups[named] = digests_of(f"group\0{fold_name(self.groups[row])}" for row in named)
        return Rows(np.array(self.ids, object), labels, self.features, groups, digests, marks)

    def pieces(self) -> Iterator[Samples]:
        """Cut the batch into pieces that are small enough to encode at once."""
        if self.kind == "features":
            yield self
            return
        for start in range(0, len(self), ROWS_ENCODED_AT_ONCE):
            yield self.take(range(start, min(start + ROWS_ENCODED_AT_ONCE, len(self))))


class Encodes(Protocol):
    """What runs the encoders: a `Runtime`, or an export."""

    def encode_texts(self, texts: Sequence[str], encoding: Encoding) -> Array:
        """A row of features for each."""

    def encode_images(
        self, images: Sequence[Any], encoding: Encoding
    ) -> tuple[Array, Array, Array]:
        """The positions, features and digests of those that can be read."""


def encoded(samples: Samples, encoding: Encoding, runtime: Encodes) -> Samples:
    """Give the rows their features. Blank rows and unreadable photos are named and left out."""
    return encoded_and_kept(samples, encoding, runtime)[0]


def encoded_and_kept(
    samples: Samples, encoding: Encoding, runtime: Encodes, strict: bool = False
) -> tuple[Samples, Array]:
    """As `encoded`, and the positions of the rows that stay. `strict` refuses unreadable photos."""
    if samples.kind == "features":
        check_values(samples.features, samples.columns, samples.where)
        lacking = len(encoding.features) + encoding.extra - samples.features.shape[1]
        if 0 < lacking <= encoding.extra:
            padded = np.pad(samples.features, [(0, 0), (0, lacking)])
            samples = replace(samples, features=padded)
        return samples, np.arange(len(samples))
    check_kind(samples.place, samples.kind, encoding)
    kept, samples = np.array(samples.filled, np.int64), without_blanks(samples)
    if not len(samples):
        return replace(samples, features=np.empty((0, len(encoding.row_columns)), np.float32)), kept
    if samples.kind == "texts":
        digests = text_digests(samples.items)
        features = runtime.encode_texts(samples.items, encoding)
    else:
        read, features, digests = runtime.encode_images(samples.items, encoding)
        if strict and len(read) < len(samples):
            row = min(set(range(len(samples))) - set(read))
            place = item if isinstance(item := samples.items[row], Path) else samples.where(row)
            raise TggError(f"{place}: it cannot be read as an image. Remove it.")
        samples, kept = samples.take(read), kept[read]
    return replace(samples, features=features, digests=digests.tolist()), kept


def without_blanks(samples: Samples) -> Samples:
    if len(filled := samples.filled) == len(samples):
        return samples
    first = samples.where(samples.items.index(""))
    warn(blanks_warning(first, samples.kind, len(samples) - len(filled), "left out"))
    return samples.take(filled)


def blanks_warning(first: str, kind: Kind, count: int, fate: str) -> str:
    others = f", as are {count - 1:,} more. These {count:,} rows are" if count > 1 else ". 1 row is"
    return f"{first}: the {ITEM_COLUMN[kind]} is blank{others} {fate}."


def text_digests(texts: Iterable[str]) -> Array:
    """Digest each text. Those that differ only in letter case and spacing get one digest."""
    return digests_of(fold_text(" ".join(text.split())) for text in texts)


def pile_label(name: str) -> int | None:
    """The number in `Rows.labels` for a blank or "none", or None for any other label."""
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


def train_or_test(splits: Sequence[str], has_test: bool) -> list[str]:
    """Turn each "val" into "train", or into "test" where the source has no other test rows."""
    side = {"train": "train", "test": "test", "val": "train" if has_test else "test"}
    return [side[split] for split in splits]


def spelling(name: str) -> str:
    """The form in which labels are compared. Tools write 1 as 1.0, or letters at full width."""
    name = unicodedata.normalize("NFKC", name).translate(INVISIBLE_CHARACTERS)
    if DECIMAL_NUMBER.fullmatch(name) and (value := Decimal(name.replace(",", "."))) == int(value):
        return str(int(value))
    return fold_name(name)


def class_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Make a function that numbers a class by its name, or by a spelling that fits no other."""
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
