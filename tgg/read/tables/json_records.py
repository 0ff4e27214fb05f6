"""The reader of JSON records: one a line, or an array of them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading
from tgg.read.tables.cells import Notation, Null, cell_text
from tgg.read.tables.nested import flattened
from tgg.read.tables.records import Record, TextRows

Numbered = Iterator[tuple[int, Any]]
EXAMPLE = '{"text": "...", "label": "..."}'


@contextmanager
def open_json(path: Path, header_names: list[str], reading: Reading) -> Iterator[TextRows]:
    array = _array(path, reading)
    unit = "line" if array is None else "record"

    def rows() -> Numbered:
        for number, row in _lines(path, reading) if array is None else enumerate(array, 1):
            if not isinstance(row, dict):
                raise TggError(
                    f"{path}, {unit} {number}: it is not a whole JSON object. Give one a line, or "
                    f"an array of them, such as {EXAMPLE}."
                )
            if row:
                yield number, flattened(row)

    def records() -> Iterator[Record]:
        """A header of every key in the file, and then the rows."""
        keys = list({key: None for _, row in rows() for key in row})
        if not any(map(str.strip, keys)):
            raise TggError(f"{path}: there are no rows. Give JSON objects such as {EXAMPLE}.")
        yield 1, keys
        for number, row in rows():
            yield number, [_cell(row.get(key)) for key in keys]

    yield TextRows(records(), Notation(mark="."), unit=unit)


def _array(path: Path, reading: Reading) -> list[Any] | None:
    """The file's records, if they are one array."""
    with reading.opened(path) as file:
        if not file.read(1_024).lstrip().startswith("["):
            return None
    limits.check(path, "bytes in one JSON array", path.stat().st_size, limits.JSON_ARRAY_BYTES)
    with reading.opened(path) as file:
        try:
            return list(json.load(file, strict=False))
        except (json.JSONDecodeError, RecursionError) as error:
            raise TggError(
                f"{path}, line {getattr(error, 'lineno', 1)}: it is not a whole JSON array. Give "
                f"one array of objects, or an object a line, such as {EXAMPLE}."
            ) from None


def _lines(path: Path, reading: Reading) -> Numbered:
    with reading.opened(path) as file:
        for line, text in enumerate(file, 1):
            try:
                yield line, json.loads(text, strict=False) if text.strip() else {}
            except (ValueError, RecursionError):
                yield line, None


def _cell(value: Any) -> str:
    if value is None:
        return Null()
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else cell_text(value)
    # Half of a surrogate pair, as a cut-off emoji leaves, can be written to no file.
    return text.encode(errors="replace").decode()
