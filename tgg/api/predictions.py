"""Predictions for a file or folder of any size, as CSV or Parquet."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgg.api.ranking import Question, likeliest
from tgg.base.errors import TggError
from tgg.base.files import atomic, check_replaceable
from tgg.base.progress import progress
from tgg.base.spreadsheet import append_rows, standard_output
from tgg.base.vectors import Array
from tgg.classifier.classifier import Classifier
from tgg.readers.samples.samples import Samples
from tgg.readers.tables.tables import fold_name

if TYPE_CHECKING:
    from pandas import DataFrame

SHUFFLED_CELLS = 32_000_000
Batch = tuple[list[Any], Array]
Columns = dict[str, list[Any]]


def check_output(output: Path, source: Path, force: bool) -> None:
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise TggError(f"{output}: predictions are written as .csv or .parquet. Use either ending.")
    if output.exists() and output.samefile(source):
        raise TggError(f"{output}: that is the input. Give the predictions another name.")
    check_replaceable(output, "a table of predictions", _is_predictions, force)


def tabulated(
    classifier: Classifier, samples: Iterable[Samples], question: Question, top: int
) -> Iterator[Columns]:
    batches, review_below = (
        ((list(own.ids), own.features) for own in samples),
        question.review_below,
    )
    with progress(None, "predicting", unit=" rows") as bar:
        for ids, features in _pooled(batches) if question.together else batches:
            names, shares = likeliest(classifier, features, question, top)
            cells = [ids]
            for rank in range(names.shape[1]):
                rounded = shares[:, rank].round(6).astype(object)
                rounded[np.isnan(shares[:, rank])] = None
                cells += [names[:, rank].tolist(), rounded.tolist()]
            columns = dict(zip(_header(names.shape[1]), cells, strict=True))
            if review_below is not None:  # An unknown row has NaN, and so is marked.
                columns["review"] = (~(shares[:, 0] >= review_below)).tolist()
            bar.update(len(ids))
            yield columns


def as_frame(batches: Iterable[Columns]) -> "DataFrame":
    import pandas as pd  # Slow to import.

    first, *others = batches
    columns = {
        name: list(chain(cells, *(own[name] for own in others))) for name, cells in first.items()
    }
    kinds = {"probability": float, "prediction": object, "review": bool}
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype=kinds.get(name.split("_")[0]))
            for name, cells in columns.items()
        }
    )


def write_predictions(batches: Iterator[Columns], output: Path | None, source: Path) -> None:
    """With no `output`, they are printed."""
    if output is None:
        _write_csv(standard_output(), batches)
        return
    with atomic(output) as draft:
        if output.suffix.lower() == ".csv":
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_csv(file, batches)
            return
        first = next(batches)
        schema = pa.schema({name: _type(name, cells, source) for name, cells in first.items()})
        with pq.ParquetWriter(draft, schema) as writer:
            for columns in chain([first], batches):
                writer.write_table(pa.table(columns, schema))


def _pooled(batches: Iterable[Batch]) -> Iterator[Batch]:
    """As many rows as are worth holding at once. The last pool is never a small remainder."""
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(features.size for _, features in waiting) > 2 * SHUFFLED_CELLS:
            ids, features = _joined(waiting)
            half = len(ids) // 2
            waiting = [(ids[half:], features[half:])]
            yield ids[:half], features[:half]
    yield _joined(waiting)


def _joined(batches: list[Batch]) -> Batch:
    ids, features = zip(*batches, strict=True)
    return list(chain(*ids)), np.concatenate(features)


def _header(top: int) -> list[str]:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    return ["id", *(name + end for end in suffixes for name in ("prediction", "probability"))]


def _is_predictions(path: Path) -> bool:
    """One to which the user has added a column, of corrections say, is no longer ours."""
    if path.suffix.lower() == ".parquet":
        names = pq.read_schema(path).names
    else:
        with path.open(encoding="utf-8") as file:
            names = file.readline(csv.field_size_limit()).strip().split(",")
    header = _header((len(names) - 1) // 2)
    return names in (header, [*header, "review"])


def _type(column: str, cells: list[Any], source: Path) -> pa.DataType:
    if column == "id" and source.is_file() and source.suffix.lower() == ".parquet":
        # The first rows do not show how large later ids get.
        for field in pq.read_schema(source):
            if fold_name(field.name) == "id" and pa.types.is_integer(field.type):
                return pa.uint64() if field.type == pa.uint64() else pa.int64()
    return pa.float64() if column.startswith("probability") else pa.array(cells).type


def _write_csv(file: TextIO, batches: Iterable[Columns]) -> None:
    for number, columns in enumerate(batches):
        append_rows(file, [] if number else [list(columns)])
        append_rows(file, zip(*columns.values(), strict=True))
