"""What the reader of a table format gives: lines of text, or batches of typed columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tgg.read.tables.cells import Notation

BLOCK_BYTES = 1 << 22  # Read at once, to count rows.
# A line's number in its file, and its cells.
Record = tuple[int, list[str]]


@dataclass(frozen=True)
class TextRows:
    """The `records` start with the header. `count_rows` and `unit` are as in `Chunk`."""

    records: Iterator[Record]
    notation: Notation = field(default_factory=Notation)
    count_rows: Callable[[int], int] = lambda _: 0
    unit: str = "line"


@dataclass(frozen=True)
class TypedRows:
    """Arrow's `batches`, which have `count` rows in all."""

    batches: Iterator[Any]
    schema: Any
    count: int
