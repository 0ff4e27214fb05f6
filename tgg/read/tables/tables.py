"""Tables as people save them, read a chunk at a time. `READERS` lists the formats."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.core.base.reading import PLAIN, Reading
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.delimited import open_delimited
from tgg.read.tables.excel import open_excel
from tgg.read.tables.header import check_named_once, check_width, read_header
from tgg.read.tables.json_records import open_json
from tgg.read.tables.parquet import open_parquet
from tgg.read.tables.records import Record, TextRows, TypedRows
from tgg.read.tables.totals import without_last_total

# A reader takes the file, some names that its header may have, and the options for reading text.
Reader = Callable[[Path, list[str], Reading], AbstractContextManager[TextRows | TypedRows]]
READERS: dict[str, Reader] = {
    ".csv": open_delimited,
    ".tsv": open_delimited,
    ".txt": open_delimited,
    ".xlsx": open_excel,
    ".xlsm": open_excel,
    ".parquet": open_parquet,
    ".json": open_json,
    ".jsonl": open_json,
    ".ndjson": open_json,
}
CHUNK_CELLS = 500_000
CHUNK_CHARACTERS = 100_000_000


def read_chunks(
    path: Path,
    header_names: Collection[str],
    whole: bool = False,
    empty: bool = False,
    reading: Reading = PLAIN,
) -> Iterator[Chunk]:
    """Read a table whose header has some of `header_names`. Lines above it are titles.

    `whole` is for tables of classes, which come as one chunk. With `empty`, a header with no rows
    gives a chunk of none.
    """
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise TggError(
            f"{path}: this kind of file cannot be read. Save it as .csv, .xlsx, .json or .parquet."
        )
    path.stat()
    with reader(path, list(header_names), reading) as rows:
        if isinstance(rows, TextRows):
            chunks = _text_chunks(path, rows, whole)
        else:
            chunks = _typed_chunks(path, rows, whole)
        for chunk in chunks:
            if not len(chunk) and not empty:
                raise TggError(f"{path}: there are no rows below the header. Add some.")
            yield chunk


def check_size(chunk: Chunk, columns: int) -> None:
    """Refuse a file of too many samples from its first chunk, without reading the others."""
    limits.check_features(chunk.path, len(chunk), columns)
    rows = chunk.count_rows(min(limits.ROWS, limits.CELLS // max(columns, 1)))
    limits.check(chunk.path, "rows or more", rows, limits.ROWS)
    what = "feature values (rows times columns) or more"
    limits.check(chunk.path, what, rows * columns, limits.CELLS)


def _typed_chunks(path: Path, rows: TypedRows, whole: bool) -> Iterator[Chunk]:
    import pyarrow as pa

    from tgg.read.tables.typed import frame_chunk

    check_width(f"{path}, header", len(rows.schema.names))
    if whole or not rows.count:
        limits.check(path, "classes", rows.count, limits.CLASSES)
        yield frame_chunk(str(path), pa.Table.from_batches(list(rows.batches), rows.schema))
        return
    first, header = 1, None
    for batch in rows.batches:
        chunk = frame_chunk(str(path), pa.Table.from_batches([batch]), first, header)
        first, header = first + len(batch), chunk.positions
        yield replace(chunk, count_rows=lambda _: rows.count)


def _text_chunks(path: Path, rows: TextRows, whole: bool) -> Iterator[Chunk]:
    line, titles = next(rows.records)
    place, names = f"{path}, line {line}", [name.strip() for name in titles]
    names = names[: max(at for at, name in enumerate(names) if name) + 1]
    check_width(place, len(names))
    batches: Iterable[list[Record]]
    if whole:
        # One more may be a line of totals.
        if (count := rows.count_rows(limits.CLASSES + 1)) > limits.CLASSES + 1:
            limits.check(path, "classes or more", count, limits.CLASSES)
        batches = [list(islice(rows.records, limits.CLASSES + 2))]
    else:
        batches = _batches(without_last_total(path, rows.records), len(names))
    header = None
    for batch in batches:
        cells = np.array([_padded(path, record, len(names)) for record in batch], object)
        cells = cells.reshape(len(batch), len(names))
        if header is None:
            firsts = [next(filter(None, column), "").strip() for column in cells.T]
            header = read_header(place, names, firsts)
            for position in header.values() if whole else ():  # There every column is used.
                check_named_once(place, position, names)
        lines = np.array([line for line, _ in batch], np.int64)
        yield Chunk(
            str(path), rows.unit, lines, header, cells, names, rows.notation, rows.count_rows
        )


def _batches(records: Iterable[Record], width: int) -> Iterator[list[Record]]:
    """Group records into chunks. Only a table with no rows gives an empty one."""
    batch: list[Record] = []
    characters = 0
    for record in records:
        if len(batch) * width >= CHUNK_CELLS or characters > CHUNK_CHARACTERS:
            yield batch
            batch, characters = [], 0
        batch.append(record)
        characters += len("".join(record[1]))
    yield batch


def _padded(path: Path, record: Record, width: int) -> list[str]:
    line, cells = record
    if len(cells) == width:
        return cells
    if any(map(str.strip, cells[width:])):
        raise TggError(
            f"{path}, line {line}: there are more cells than the header's {width} columns. "
            "Name every column, and quote any cell that holds the separator."
        )
    return (cells + [""] * width)[:width]
