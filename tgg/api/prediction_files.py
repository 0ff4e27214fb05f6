"""Predictions for an input of any size as CSV, Excel or Parquet, alone or beside its columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from tgg.api.predictions import Answered, header
from tgg.base.errors import TggError
from tgg.base.files import atomic, check_replaceable
from tgg.base.spreadsheet import append_rows, as_typed, standard_output, write_workbook
from tgg.readers.tables.tables import fold_name, read_chunks

# Each column's name and cells. A user's table may have the same name twice, or none.
Named = list[tuple[str, list[Any] | pa.ChunkedArray]]


def check_output(output: Path, source: Path) -> None:
    if output.suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise TggError(f"{output}: predictions are written as .csv, .xlsx or .parquet. Use one.")
    if output.exists() and output.samefile(source):
        raise TggError(f"{output}: that is the input. Give the predictions another name.")


def write_predictions(
    answered: Iterable[Answered], output: Path | None, source: Path, keep: bool, force: bool
) -> None:
    """With no `output`, they are printed."""
    if output and not keep:
        _check_replaceable(output, ["id"], force)
    tables = (_beside_input(*own) if keep else list(own[1].items()) for own in answered)
    first = next(tables)
    names = [name for name, _ in first]
    batches: Iterator[Named] = chain([first], tables)
    if output is None:
        _write_csv(standard_output(), names, batches)
        return
    if keep:  # Only now are the input's columns known.
        _check_replaceable(output, names[: names.index("prediction")], force)
    with atomic(output) as draft:
        if output.suffix.lower() == ".xlsx":
            is_typed = source.suffix.lower() == ".parquet"
            write_workbook(draft, str(output), chain([names], _rows(batches)), not is_typed)
        elif output.suffix.lower() == ".csv":
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_csv(file, names, batches)
        else:
            schema = pa.schema([(name, _type(name, cells, source)) for name, cells in first])
            with pq.ParquetWriter(draft, schema) as writer:
                for own in batches:
                    writer.write_table(pa.table([cells for _, cells in own], schema=schema))


def _beside_input(samples: Any, columns: dict[str, list[Any]]) -> Named:
    """A table keeps its own ids, or lack of them. A column called like one of ours is renamed."""
    (key, *answers), own = columns.items(), samples.own
    if own is None:
        return [key, *[("text", samples.items)] * (samples.kind == "texts"), *answers]
    ours, kept = set(map(fold_name, list(columns)[1:])), list[tuple[str, Any]]()
    for name, cells in zip(own.column_names, own.columns, strict=True):
        clashes = fold_name(name) in ours
        while clashes:
            name = f"input_{name}"
            clashes = name in own.column_names
        kept.append((name, cells))
    return [*kept, *answers]


def _check_replaceable(output: Path, leading: list[str], force: bool) -> None:
    """One to which the user has added a column, of corrections say, is no longer ours."""

    def is_ours(path: Path) -> bool:
        names = next(read_chunks(path, ["prediction"], empty=True)).as_table().column_names
        own, answers = (
            list(map(as_typed, n)) for n in (names[: len(leading)], names[len(leading) :])
        )
        expected = header(len(answers) // 2, "label_1" in answers)[1:]
        return own == leading and answers in (expected, [*expected, "review"])

    check_replaceable(output, "a table of predictions", is_ours, force)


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
    for own in batches:
        yield from zip(*(c if isinstance(c, list) else c.to_pylist() for _, c in own), strict=True)


def _write_csv(file: TextIO, names: list[str], batches: Iterable[Named]) -> None:
    append_rows(file, chain([names], _rows(batches)))
