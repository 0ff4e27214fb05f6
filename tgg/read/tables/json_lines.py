"""The reader of JSON Lines."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading
from tgg.read.tables.cells import Notation, Null, cell_text
from tgg.read.tables.records import Record, TextRows


@contextmanager
def open_json_lines(path: Path, header_names: list[str], reading: Reading) -> Iterator[TextRows]:
    yield TextRows(_records(path, reading), Notation(mark="."))


def _records(path: Path, reading: Reading) -> Iterator[Record]:
    """Yield a header of every key in the file, and then the rows."""
    keys = list({key: None for _, row in _objects(path, reading) for key in row})
    if not any(map(str.strip, keys)):
        raise TggError(f"{path}: there are no rows. Give one JSON object a line.")
    yield 1, keys
    for line, row in _objects(path, reading):
        yield line, [_cell(row.get(key)) for key in keys]


def _cell(value: Any) -> str:
    if value is None:
        return Null()
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else cell_text(value)
    # Half of a surrogate pair, as a cut-off emoji leaves, can be written to no file.
    return text.encode(errors="replace").decode()


def _objects(path: Path, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    with reading.opened(path) as file:
        for line, text in enumerate(file, 1):
            try:
                row = json.loads(text, strict=False) if text.strip() else {}
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise TggError(
                    f"{path}, line {line}: it is not a whole JSON object. Give one a line, such as "
                    '{"text": "...", "label": "..."}.'
                )
            if row:
                yield line, row
