"""The commands that use a trained model: predict, explain and add."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tabulate import tabulate

from tgg.api.model import Model, Restriction, load
from tgg.base.errors import TggError, warn
from tgg.base.files import atomic
from tgg.base.progress import progress
from tgg.base.spreadsheet import append_rows
from tgg.readers.attributes import read_class_table
from tgg.readers.inputs import read_batches

MOST_EXPLAINED = 20
Columns = dict[str, list[Any]]


def predict(options: Namespace) -> None:
    output: Path | None = options.output
    if output and output.suffix.lower() not in (".csv", ".parquet"):
        raise TggError(f"{output}: predictions are written as .csv or .parquet. Use either ending.")
    if output and output.resolve() == options.input.resolve():
        raise TggError(f"{output}: that is the input. Give the predictions another name.")
    model = load(options.model, options.device)
    batches = _predictions(model, options)
    if output is None:
        _write_csv(sys.stdout, batches)
        return
    with atomic(output) as draft, ExitStack() as stack:
        if output.suffix.lower() == ".csv":
            _write_csv(stack.enter_context(draft.open("w", encoding="utf-8", newline="")), batches)
        else:
            tables = (pa.table({k: pa.array(v, _type(k)) for k, v in b.items()}) for b in batches)
            first = next(tables)
            writer = stack.enter_context(pq.ParquetWriter(draft, first.schema))
            for table in chain([first], tables):
                writer.write_table(table)
    print(f"Wrote {output}")


def _type(column: str) -> pa.DataType | None:
    return pa.float64() if column.startswith("probability") else None


def _restriction(model: Model, options: Namespace) -> Restriction:
    if options.unseen:
        return "unseen"
    if not options.classes:
        return None
    known = set(model.classes_)
    return [
        n for given in options.classes for n in ([given] if given in known else given.split(","))
    ]


def _predictions(model: Model, options: Namespace) -> Iterator[Columns]:
    classes = _restriction(model, options)
    with progress(None, "predicting", unit=" rows") as bar:
        for ids, features in read_batches(options.input, model._saved.encoding, options.device):
            names, shares = model._top(features, options.top_k, classes, options.unknown)
            columns = {"id": ids}
            for rank in range(names.shape[1]):
                suffix = f"_{rank + 1}" if rank else ""
                rounded = shares[:, rank].round(6)
                columns["prediction" + suffix] = names[:, rank].tolist()
                columns["probability" + suffix] = np.where(
                    np.isnan(rounded), None, rounded
                ).tolist()  # type: ignore[call-overload]
            bar.update(len(ids))
            yield columns


def _write_csv(file: TextIO, batches: Iterable[Columns]) -> None:
    for number, columns in enumerate(batches):
        append_rows(file, [] if number else [list(columns)])
        append_rows(file, zip(*columns.values(), strict=True))


def explain(options: Namespace) -> None:
    model = load(options.model, options.device)
    rows = (
        row
        for batch in read_batches(options.input, model._saved.encoding, options.device)
        for row in zip(*batch, strict=True)
        if options.id in (None, str(row[0]))
    )
    classes, shown = _restriction(model, options), 0
    for shown, (key, features) in enumerate(rows, 1):
        if shown > MOST_EXPLAINED:
            warn(f"only the first {MOST_EXPLAINED} rows are explained. Choose another with --id.")
            break
        (found,) = model.explain(features, classes, options.top_k)
        names = [name for name, *_ in found.nearest]
        print(f"{key}: {names[0]}\n")
        print(_table(found.nearest, ["nearest classes", "probability", "cosine"], 1), end="\n\n")
        if found.attributes:
            headers = ["attribute", *[*names, "second"][:2], "evidence"]
            print(_table(found.attributes, headers, 3), end="\n\n")
    if not shown:
        raise TggError(f'{options.input}: no row has the id "{options.id}". Check --id.')
    if not model._saved.encoding.columns:
        print("This model's classes are described by text, so there are no attributes to compare.")


def _table(rows: list[Any], headers: list[str], text_columns: int) -> str:
    return tabulate(rows, headers, floatfmt=".3f", disable_numparse=list(range(text_columns)))


def add(options: Namespace) -> None:
    about_one = options.description or options.attribute or options.examples
    if not options.names and not options.table:
        raise TggError("there is no class to add. Give a name, or --table with a table of classes.")
    if about_one and len(options.names) != 1:
        raise TggError("--description, --attribute and --examples are about one class. Name one.")
    description = {"description": options.description} if options.description else {}
    for pair in options.attribute:
        key, equals, value = pair.partition("=")
        if not equals:
            raise TggError(f'--attribute "{pair}" has no value. Write it as NAME=VALUE.')
        description[key] = value
    model = load(options.model, options.device)
    if options.table:
        table, names = read_class_table(options.table)
        for name, vector in zip(names, model._describe_table(table), strict=True):
            model.add_class(name, vector)
    examples = (
        np.concatenate([*map(model._features, options.examples)]) if options.examples else None
    )
    for name in options.names:
        model.add_class(name, description or None, examples)
    model.save(options.output)
    print(f"Wrote {options.output}, with {len(model.classes_):,} classes")
