"""A table of classes as descriptions: numbers, yes or no, categories, or text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tgg.base import limits
from tgg.base.errors import TggError, some, warn
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime, encode_texts
from tgg.protocol.dataset import Column, Encoding
from tgg.readers.tables import Chunk, fold_name, fold_text, read_chunks

NOT_ATTRIBUTES = ("name", "description", "id")
BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
ANSWERS = dict.fromkeys(["yes", "y", "true", "x", "1"], 1.0)
ANSWERS |= dict.fromkeys(["no", "n", "false", "0"], 0.0)
DRESSED_NUMBER = re.compile(r"[-+($€£]*\s?\d[\d\s.,']*\s?[%)$€£]?")


def read_class_table(path: Path) -> tuple[Chunk, list[str]]:
    table = next(read_chunks(path, ["name"], whole=True))
    return table, class_names(table)


def class_names(table: Chunk) -> list[str]:
    table.require(["name"])
    limits.check_descriptions(table.path, len(table), len(table.others(NOT_ATTRIBUTES)))
    names = table.text("name")
    first: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            raise table.error(row, "the name is blank. Name the class, or remove the row.")
        # Single letters may differ by case alone, as in an alphabet.
        earlier = first.setdefault(fold_name(name) if len(name) > 1 else name, row)
        if earlier != row:
            raise table.error(
                row,
                f'class "{name}" is already on {table.unit} {table.lines[earlier]}. '
                "Remove or rename one.",
            )
    return names


def infer_columns(table: Chunk) -> list[Column]:
    """The attribute columns, each with its kind and the value that fills its blanks."""
    columns = []
    for name in table.others(NOT_ATTRIBUTES):
        cells = [fold_text(cell) for cell in table.text(name)]
        filled = [cell for cell in cells if cell not in BLANKS]
        values = sorted(set(filled))
        numeric = np.isfinite(table.parse([cells])[0]).sum()
        if not filled:
            warn(f'{table.path}: column "{name}" is empty, and is left out.')
            continue
        if numeric < len(filled) and ANSWERS.keys() >= set(values):
            column = Column(name=name, kind="yes/no")
        elif 2 * numeric > len(filled) or all(map(DRESSED_NUMBER.fullmatch, values)):
            column = Column(name=name, kind="number")
        elif len(values) == len(filled) > 3:
            warn(f'{table.path}: no two classes share a value of "{name}", so it is left out.')
            continue
        else:
            column = Column(name=name, kind="category", categories=values)
        # Where only ticks were entered, a blank means no.
        ticks = column.kind == "yes/no" and all(ANSWERS[value] for value in values)
        fill = [0.0] if ticks else np.nanmean(_values(table, column), axis=0).tolist()
        columns.append(column.model_copy(update={"fill": fill}))
    width = sum(len(column.fill) for column in columns)
    limits.check_descriptions(table.path, len(table), width)
    if columns and "description" in table:
        warn(f'{table.path}: there are attribute columns, so "description" is not used.')
    return columns


def describe(table: Chunk, encoding: Encoding, device: str) -> Array:
    """A description for each row, made as `encoding` says."""
    names = table.text("name")
    if encoding.text_encoder:
        texts = table.text("description") if "description" in table else [""] * len(names)
        prompts = [encoding.prompt.replace("NAME", re.sub("[_+]", " ", name)) for name in names]
        if "description" in table and not all(texts):
            blank = (name for name, text in zip(names, texts, strict=True) if not text)
            warn(f"{table.path}: the name stands in for the blank description of {some(blank)}.")
        pairs = zip(texts, prompts, strict=True)
        texts = [text or prompt for text, prompt in pairs]
        return encode_texts(texts, encoding, Runtime(device))
    parts, blanks = [], []
    for column in encoding.columns:
        values = np.full((len(names), len(column.categories) or 1), np.nan)
        if column.name in table:
            values = _values(table, column)
        blanks += [f"{names[row]}: {column.name}" for row in np.flatnonzero(np.isnan(values[:, 0]))]
        parts.append(np.where(np.isnan(values), column.fill, values))
    if blanks:
        warn(
            f"{table.path}: blank attributes were filled with their column's mean "
            f'(or "no", in a column of ticks): {some(blanks)}.'
        )
    return np.hstack(parts).astype(np.float32)


def check_distinct(place: str, names: Sequence[str], descriptions: Array) -> None:
    alike = defaultdict(list)
    for name, description in zip(names, descriptions, strict=True):
        alike[description.tobytes()].append(name)
    if len(alike) == 1 < len(names):
        raise TggError(
            f"{place}: every class has the same description. Add attributes that tell them apart."
        )
    if twins := [some(group) for group in alike.values() if len(group) > 1]:
        warn(
            f"{place}: these classes have identical descriptions, so only examples can tell "
            f"them apart: {'; '.join(twins[:20])}."
        )


def _values(table: Chunk, column: Column) -> Array:
    """(classes, width), with NaN for blanks."""
    typed = table.text(column.name)
    cells = [fold_text(cell) for cell in typed]
    blank = np.array([cell in BLANKS for cell in cells])
    if column.kind == "category":
        values = (np.array(cells)[:, None] == np.array(column.categories)).astype(np.float64)
        wrong, expected = ~values.any(axis=1), f"one of {some(column.categories)}"
    else:
        answers = np.array([[ANSWERS.get(cell, np.nan) for cell in cells]])
        values = (table.parse([cells]) if column.kind == "number" else answers).T
        wrong = np.isnan(values[:, 0])
        expected = "a plain number" if column.kind == "number" else "yes or no"
    if (wrong & ~blank).any():
        row = int((wrong & ~blank).argmax())
        raise table.error(
            row, f'column "{column.name}" is "{typed[row]}". Enter {expected}, or leave it blank.'
        )
    return np.where(blank[:, None], np.nan, values.astype(np.float64))
