"""Tables as people save them (CSV, Excel, Parquet or JSON Lines), read a chunk at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.core.base.reading import PLAIN, Reading
from tgg.read.tables.cells import Notation, fold_name
from tgg.read.tables.chunk import Chunk, frame_chunk
from tgg.read.tables.delimited import csv_records
from tgg.read.tables.header import check_width, read_header
from tgg.read.tables.records import (
    Record,
    count_csv_rows,
    count_sheet_rows,
    json_records,
    sheet_records,
    workbook_sheets,
)
from tgg.read.tables.table_start import find_separator, find_sheet, find_start, no_header
from tgg.read.tables.totals import without_last_total

__all__ = ["Chunk", "check_size", "fold_name", "frame_chunk", "read_chunks"]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
JSON_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, ".parquet", *JSON_SUFFIXES)
CHUNK_CELLS = 500_000
CHUNK_BYTES = 100_000_000


def read_chunks(
    path: Path,
    landmarks: Collection[str],
    whole: bool = False,
    empty: bool = False,
    reading: Reading = PLAIN,
) -> Iterator[Chunk]:
    """The header is the first line with one of `landmarks` in it; what is above is a title.

    `whole` is for tables of classes, which come as one chunk. With `empty`, a header with no rows
    gives a chunk of none.
    """
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise TggError(
            f"{path}: this kind of file cannot be read. Save it as .csv, .xlsx, .jsonl or .parquet."
        )
    path.stat()
    if suffix == ".parquet":
        chunks = _parquet_chunks(path, whole)
    elif suffix in JSON_SUFFIXES:
        chunks = _chunks(path, json_records(path, reading), Notation(mark="."), lambda _: 0, whole)
    elif suffix in WORKBOOK_SUFFIXES:
        chunks = _workbook_chunks(path, list(landmarks), whole)
    else:
        chunks = _csv_chunks(path, list(landmarks), whole, reading)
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


def _parquet_chunks(path: Path, whole: bool) -> Iterator[Chunk]:
    try:
        # Buffered, so that one huge row group is not read at once.
        with pq.ParquetFile(path, buffer_size=1 << 15, pre_buffer=False) as file:
            rows = file.metadata.num_rows
            check_width(f"{path}, header", len(file.schema_arrow.names))
            if whole:
                limits.check(path, "classes", rows, limits.CLASSES)
            first, header, batches = 1, None, []
            for batch in file.iter_batches(_rows_at_once(file.metadata), use_threads=False):
                chunk = frame_chunk(str(path), pa.Table.from_batches([batch]), first, header)
                first, header = first + len(batch), chunk.positions
                if whole:
                    batches.append(batch)
                else:
                    yield replace(chunk, count_rows=lambda _: rows)
            if whole or not rows:
                yield frame_chunk(str(path), pa.Table.from_batches(batches, file.schema_arrow))
    except MemoryError:
        raise
    except (pa.ArrowException, OSError):
        raise TggError(f"{path}: it is damaged, or not a Parquet file. Save it again.") from None


def _rows_at_once(metadata: pq.FileMetaData) -> int:
    """By the values in a row, not its columns: one column may hold lists, or pictures."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    group = next((group for group in groups if group.num_rows), None)
    if group is None:
        return 1
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    share = min(8 * CHUNK_CELLS / max(values, 1), CHUNK_BYTES / max(group.total_byte_size, 1))
    return max(1, int(share * group.num_rows))


def _csv_chunks(path: Path, landmarks: list[str], whole: bool, reading: Reading) -> Iterator[Chunk]:
    separator = find_separator(path, landmarks, reading)
    with closing(csv_records(path, separator, reading)) as records:
        start = find_start(records, landmarks)
        if start.at is None:
            raise no_header(path, landmarks, start)
        count = partial(count_csv_rows, path, start.above)
        yield from _chunks(path, start.records(records), Notation(separator), count, whole)


def _workbook_chunks(path: Path, landmarks: list[str], whole: bool) -> Iterator[Chunk]:
    with workbook_sheets(path) as sheets:
        sheet, start = find_sheet(path, sheets, landmarks)
        count = partial(count_sheet_rows, path, sheet, start.above)
        with closing(sheet_records(path, sheet)) as records:
            start = find_start(records, landmarks)
            yield from _chunks(path, start.records(records), Notation(), count, whole)


def _chunks(
    path: Path,
    records: Iterator[Record],
    notation: Notation,
    count_rows: Callable[[int], int],
    whole: bool,
) -> Iterator[Chunk]:
    """The first record is the header."""
    line, titles = next(records)
    place, names = f"{path}, line {line}", [name.strip() for name in titles]
    names = names[: max(at for at, name in enumerate(names) if name) + 1]
    check_width(place, len(names))
    batches: Iterable[list[Record]]
    if whole:
        # One more may be a line of totals.
        if (rows := count_rows(limits.CLASSES + 1)) > limits.CLASSES + 1:
            limits.check(path, "classes or more", rows, limits.CLASSES)
        batches = [list(islice(records, limits.CLASSES + 2))]
    else:
        batches = _batches(without_last_total(path, records), len(names))
    header = None
    for batch in batches:
        cells = np.array([_padded(path, record, len(names)) for record in batch], object)
        cells = cells.reshape(len(batch), len(names))
        if header is None:
            firsts = [next(filter(None, column), "").strip() for column in cells.T]
            header = read_header(place, names, firsts)
        lines = np.array([line for line, _ in batch], np.int64)
        yield Chunk(str(path), "line", lines, header, cells, notation, count_rows, names)


def _batches(records: Iterable[Record], width: int) -> Iterator[list[Record]]:
    """Only a table with no rows gives an empty batch."""
    batch: list[Record] = []
    characters = 0
    for record in records:
        if len(batch) * width >= CHUNK_CELLS or characters > CHUNK_BYTES:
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
