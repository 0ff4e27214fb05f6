"""Each class's vectors: its description, and its place in the rows' own space if it has one."""

import re
from collections.abc import Sequence

import numpy as np

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime, encode_texts
from tgg.read.classes.attributes import NOT_ATTRIBUTES, attribute_values
from tgg.read.tables.cells import fold_name
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.usable import check_values

# Digits with no word of their own: n01500000, 17, SKU-0042, class_3, or a hash.
CODE_NAME = re.compile(
    r"(?=.*\d)((class|label|category|cat|id|sku|item|product|type|kind)?[\W_\d]+"
    r"|([^\W\d_]{0,3}[\W_]*\d)+[^\W\d_]{0,2}|[\da-f-]{8,})",
    re.IGNORECASE,
)
LONGEST_CODE = 64


def describe_classes(
    table: Chunk, encoding: Encoding, runtime: Runtime, base: Array | None = None
) -> tuple[Array, Array | None]:
    """Give each class's description, and its vector in the rows' own space if there is one.

    Descriptions are NaN where that vector stands in for attributes. Attributes that the table lacks
    are taken from `base`, a known class's description.
    """
    attributes = any(column.name in table for column in encoding.columns)
    named = None
    if encoding.shared == "names":
        # A code means nothing to an encoder, so its description speaks for it.
        coded = [is_code(name) for name in table.text("name")]
        named = _encoded(_texts(table, encoding, coded), encoding, runtime)
    elif encoding.shared == "columns" and not (attributes and encoding.features[0] not in table):
        named = _vectors(table, encoding.features)
    if encoding.columns:
        if named is not None and not attributes and base is None:
            width = sum(len(column.fill) for column in encoding.columns)
            return np.full((len(table), width), np.nan, np.float32), named
        descriptions = attribute_values(table, encoding.columns, base)
        check_values(descriptions, encoding.attribute_names(0), table.where)
        return descriptions, named
    if encoding.text_encoder:
        if "description" in table and not all(texts := table.text("description")):
            blank = (name for name, text in zip(table.text("name"), texts, strict=True) if not text)
            warn(f"{table.path}: the name stands in for the blank description of {some(blank)}.")
        if encoding.shared != "names" or "description" in table:
            texts = _texts(table, encoding, [True] * len(table))
            return _encoded(texts, encoding, runtime), named
    if named is None:
        raise TggError(
            f"{table.path}: this model knows its classes by their examples alone. Give examples."
        )
    return named, named


def name_vectors(names: Sequence[str], encoding: Encoding, runtime: Runtime) -> Array:
    return _encoded([_prompt(name, encoding) for name in names], encoding, runtime)


def _prompt(name: str, encoding: Encoding) -> str:
    return encoding.prompt.replace("NAME", re.sub("[_+]", " ", name))


def _encoded(texts: list[str], encoding: Encoding, runtime: Runtime) -> Array:
    vectors = encode_texts(texts, encoding, runtime)
    return np.ascontiguousarray(encoding.last_vectors(vectors)) if encoding.text_rows else vectors


def is_code(name: str) -> bool:
    return len(name) <= LONGEST_CODE and name.isascii() and bool(CODE_NAME.fullmatch(name))


def bare_codes(table: Chunk) -> list[str]:
    """The classes that are known by a code and nothing else."""
    texts = table.text("description") if "description" in table else [""] * len(table)
    pairs = zip(table.text("name"), texts, strict=True)
    return [name for name, text in pairs if not text and is_code(name)]


def shares_columns(table: Chunk, features: Sequence[str]) -> bool:
    """Whether the classes have every feature column, by name."""
    missing = [name for name in features if name not in table]
    if 2 * len(missing) >= len(features):
        return False
    stems = {_stem(name) for name in features} - {None}
    further = table.without(features).others(NOT_ATTRIBUTES)
    if missing:
        problem = f"it lacks {some(missing, 4)}"
    elif longer := [name for name in further if _stem(name) in stems]:
        problem = f"it goes on to {some(longer, 4)}, as vectors of another width would"
    elif not table.are_numbers(features):
        problem = "not every cell of them is a number"
    else:
        return True
    warn(
        f"{table.path}: it has columns named like the features, but {problem}. So they are taken "
        "as attributes, not as vectors in the rows' space."
    )
    return False


def _stem(column: str) -> str | None:
    """What stands before a column's number."""
    numbered = re.fullmatch(r"(.*?)\d+", fold_name(column))
    return numbered[1] if numbered else None


def _vectors(table: Chunk, columns: list[str]) -> Array:
    if not any(name in table for name in columns):
        raise TggError(
            f"{table.path}: this model knows a class by a vector in its rows' columns, so a name "
            f"is not enough. Give a table with {some(columns, 3)}, or examples."
        )
    table.require(columns)
    vectors = np.ascontiguousarray(table.numbers(columns))
    check_values(vectors, columns, table.where)
    return vectors


def _texts(table: Chunk, encoding: Encoding, by_description: list[bool]) -> list[str]:
    """The text to encode for each class: its description where wanted, else its name's prompt."""
    texts = table.text("description") if "description" in table else [""] * len(table)
    return [
        text if text and wanted else _prompt(name, encoding)
        for name, text, wanted in zip(table.text("name"), texts, by_description, strict=True)
    ]
