"""Predictions for an input of any size as CSV, Excel or Parquet, alone or beside its columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tgg.core.base.errors import TggError
from tgg.core.writing.outputs import Output
from tgg.core.writing.spreadsheet import append_rows, save_csv, standard_output
from tgg.core.writing.workbook import save_workbook
from tgg.model.predictions import Answered
from tgg.read.tables.cells import fold_name

# Each column's name and cells. A user's table may have the same name twice, or none.
Named = list[tuple[str, list[Any] | pa.ChunkedArray]]


def check_output(output: Output, source: Path) -> None:
    if (path := output.path).suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise TggError(f"{path}: predictions are written as .csv, .xlsx or .parquet. Use one.")
    if path.exists() and path.samefile(source):
        raise TggError(f"{path}: that is the input. Give the predictions another name.")
    output.check()


def write_predictions(
    answered: Iterable[Answered], output: Output | None, source: Path, keep: bool
) -> None:
    """With no `output`, they are printed."""
    tables = (_beside_input(*batch) if keep else list(batch[1].items()) for batch in answered)
    first = next(tables)
    batches: Iterator[Named] = chain([first], tables)
    rows = chain([[name for name, _ in first]], _rows(batches))
    if output is None:
        append_rows(standard_output(), rows)
        return
    with output.writing() as draft:
        if output.path.suffix.lower() == ".xlsx":
            save_workbook(draft, output.path, rows, as_text=source.suffix.lower() != ".parquet")
        elif output.path.suffix.lower() == ".csv":
            save_csv(draft, rows)
        else:
            schema = pa.schema([(name, _type(name, cells, source)) for name, cells in first])
            with pq.ParquetWriter(draft, schema) as writer:
                for batch in batches:
                    writer.write_table(pa.table([cells for _, cells in batch], schema=schema))


def _beside_input(samples: Any, columns: dict[str, list[Any]]) -> Named:
    """The input's columns and then the answers. One that is called like ours is renamed."""
    (key, *answers), table = columns.items(), samples.all_columns
    if table is None:
        return [key, *[("text", samples.items)] * (samples.kind == "texts"), *answers]
    ours, kept = set(map(fold_name, list(columns)[1:])), list[tuple[str, Any]]()
    for name, cells in zip(table.column_names, table.columns, strict=True):
        clashes = fold_name(name) in ours
        while clashes:
            name = f"input_{name}"
            clashes = name in table.column_names
        kept.append((name, cells))
    return [*kept, *answers]


def _type(column: str, cells: Any, source: Path) -> pa.DataType:
    if not isinstance(cells, list):
        return cells.type
    if column == "id" and source.is_file() and source.suffix.lower() == ".parquet":
        # The first rows do not show how large later ids get.
        for field in pq.read_schema(source):
            if fold_name(field.name) == "id" and pa.types.is_integer(field.type):
                return pa.uint64() if field.type == pa.uint64() else pa.int64()
    kinds = {"probability": pa.float64(), "prediction": pa.string(), "label": pa.string()}
    return kinds.get(column.split("_")[0]) or pa.array(cells).type


def _rows(batches: Iterable[Named]) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(
            *(c if isinstance(c, list) else c.to_pylist() for _, c in batch), strict=True
        )
