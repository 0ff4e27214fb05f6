"""Reads the texts or rows in a request's JSON, one at a time, and stops at the first bad one.

Parsed whole, a body can take a hundred times its size: as objects, and as an error for each value.
So we only find where each text or row ends, and pydantic parses that much.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from tgg.core.base import limits

MOST_ROWS = 1_000
MOST_VALUES_IN_ROW = 2 * limits.COLUMNS  # With room for an encoder's inner layers.
MOST_BYTES_IN_ITEM = 12 * limits.CHARACTERS + 2  # JSON takes up to 12 bytes for a character.

# Possessive repeats never backtrack, so these take linear time and no memory.
WHITESPACE = re.compile(rb"[ \t\r\n]*+")
STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
FLAT_ROW = re.compile(rb'[\[{](?:[^\[\]{}"]++|%b)*+[\]}]' % STRING.pattern)

TEXT = TypeAdapter(str)
LIST_ROW, NAMED_ROW = TypeAdapter(list[FiniteFloat]), TypeAdapter(dict[str, FiniteFloat])


def read_json_rows(body: bytearray, first_only: bool = False) -> tuple[str, Any]:
    """Either "texts" and a list, or "features" and a matrix or, for named rows, a data frame.

    With `first_only`, nothing after the first text or row is looked at.
    """
    cursor, names, found = _Cursor(body), set[str](), []
    for _ in cursor.members("{}"):
        name = _parsed(TEXT, cursor.take(STRING, "the request", "a name in quotes"), "the request")
        if name not in {"texts", "rows"} - names:
            raise _refusal(ascii(name[:40]), 'give only "texts" or "rows", and only once')
        names.add(name)
        cursor.expect(":")
        kind, read = ("texts", _texts) if name == "texts" else ("features", _rows)
        places = islice(_places(cursor, name[:-1]), 1 if first_only else None)
        if len(items := read(cursor, places)):
            if first_only:
                return kind, items
            found.append((kind, items))
    cursor.expect_end()
    if len(found) != 1:
        raise HTTPException(400, 'give a list of "texts" or of "rows", or upload "photos".')
    return found[0]


class _Cursor:
    """A position in JSON, which moves forward and passes over white space."""

    def __init__(self, body: bytearray) -> None:
        self._body = body
        self._move_to(0)

    def members(self, brackets: str) -> Iterator[int]:
        """Stop before each member of an array or object, for the caller to take it."""
        self.expect(brackets[0])
        count = 0
        while not self._skip(brackets[1]):
            if count:
                self.expect(",")
            yield count
            count += 1

    def take(self, pattern: re.Pattern[bytes], place: str, what: str) -> bytearray:
        found = pattern.match(self._body, self._at, self._at + MOST_BYTES_IN_ITEM)
        if not found:
            raise _refusal(place, f"expected {what}, of at most {MOST_BYTES_IN_ITEM:,} bytes")
        self._move_to(found.end())
        return self._body[found.start() : found.end()]

    def expect(self, mark: str) -> None:
        if not self._skip(mark):
            raise _refusal("the request", f'expected "{mark}" at byte {self._at + 1:,} of its JSON')

    def expect_end(self) -> None:
        if self._at < len(self._body):
            raise _refusal("the request", f"more follows its JSON, at byte {self._at + 1:,}")

    def _skip(self, mark: str) -> bool:
        if found := self._body.startswith(mark.encode(), self._at):
            self._move_to(self._at + 1)
        return found

    def _move_to(self, position: int) -> None:
        space = WHITESPACE.match(self._body, position)
        self._at: int = space.end() if space else position


def _places(cursor: _Cursor, item: str) -> Iterator[str]:
    """Stop before each item of a list, and name it as its answer's `id` would: "row 1"."""
    for index in cursor.members("[]"):
        if index == MOST_ROWS:
            raise _refusal(f"{item}s", f"send at most {MOST_ROWS:,} at a time")
        yield f"{item} {index + 1}"


def _texts(cursor: _Cursor, places: Iterator[str]) -> list[str]:
    texts = []
    for place in places:
        texts.append(_parsed(TEXT, cursor.take(STRING, place, "a string"), place))
        limits.check(place, "characters", len(texts[-1]), limits.CHARACTERS)
    return texts


def _rows(cursor: _Cursor, places: Iterator[str]) -> Any:
    """Every row must be like the first: a list as long, or an object with the same names."""
    rows, first = list[Any](), None
    for place in places:
        row = _row(cursor.take(FLAT_ROW, place, "a flat list or object of numbers"), place)
        first = first or row
        if type(row) is not type(first) or (isinstance(row, dict) and row.keys() != first.keys()):
            raise _refusal(place, "its columns are not named as row 1's are. Give the same in each")
        if len(row) != len(first):
            problem = f"it has {len(row):,} numbers, but row 1 has {len(first):,}"
            raise _refusal(place, f"{problem}. Give as many in each, with decimal points")
        rows.append(np.array([row[name] for name in first] if isinstance(row, dict) else row))
    if isinstance(first, dict):
        import pandas as pd

        return pd.DataFrame(np.array(rows), columns=list(first), copy=False)
    return np.array(rows)


def _row(content: bytearray, place: str) -> Any:
    if content.count(b",") >= MOST_VALUES_IN_ROW:
        raise _refusal(place, "it has more values than any model takes. Give the model's features")
    if not (row := _parsed(NAMED_ROW if content.startswith(b"{") else LIST_ROW, content, place)):
        raise _refusal(place, "it is empty. Give the model's features")
    return row


def _parsed(adapter: TypeAdapter[Any], content: bytearray, place: str) -> Any:
    try:
        return adapter.validate_json(content)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    for column in first["loc"]:
        place += f", column {column + 1 if isinstance(column, int) else ascii(column[:40])}"
    if first["type"] == "float_parsing":
        raise _refusal(place, f"{first['input'][:40]!r} is not a number. Use a decimal point")
    raise _refusal(place, first["msg"])


def _refusal(place: str, problem: str) -> HTTPException:
    return HTTPException(422, f"{place}: {problem}.")
