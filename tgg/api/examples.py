"""Examples for a trained model, from one source or several, with an id for each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tgg.base.errors import TggError, some, warn
from tgg.base.vectors import Array
from tgg.encoders.encoders import Runtime
from tgg.protocol.dataset import Encoding
from tgg.readers.samples.folders import is_photo
from tgg.readers.samples.inputs import as_features, as_path, read_batches
from tgg.readers.samples.labelled import labels_in, read_labelled
from tgg.readers.samples.samples import spelling


@dataclass(frozen=True)
class Examples:
    """`names` is each row's class. `origin` names the source, for ids that do not stand alone."""

    origin: str
    ids: list[Any]
    names: list[str]
    features: Array


def examples_of(name: str, given: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Examples]:
    """Every row goes to `name`, whatever its label."""
    for source in _sources(given, encoding):
        path = as_path(source, encoding)
        if others := sorted(x for x in labels_in(source) if spelling(x) != spelling(name)):
            warn(
                f'{path or "the examples"}: all its rows go to "{name}", but their labels differ: '
                f"{some(others)}. Give no name to add each row to the class of its label."
            )
        if path:
            batches = read_batches(path, encoding, runtime)
        else:
            features = as_features(source, encoding, runtime)
            batches = iter([(_ids_in_memory(source, len(features), encoding), features)])
        for ids, features in batches:
            yield Examples(_origin(path), ids, [name] * len(ids), features)


def labelled_examples(
    given: Any, labels: Any, encoding: Encoding, runtime: Runtime
) -> Iterator[Examples]:
    for source in _sources(given, encoding):
        path, marked = as_path(source, encoding), 0
        for batch in read_labelled(source, encoding, runtime, labels):
            marked += (batch.split or []).count("test")
            yield Examples(_origin(path), batch.ids, batch.labels, batch.features)
        if marked:
            warn(
                f"{path or 'the examples'}: {marked:,} rows marked test are added too, so a score "
                "on them is no longer fair."
            )


def _sources(given: Any, encoding: Encoding) -> list[Any]:
    """A list of paths is one source if they are all photos, and else a source each."""
    if isinstance(given, list | tuple):
        if not given:
            raise TggError("there are no examples. Give at least one.")
        paths = [as_path(item, encoding) for item in given]
        if all(paths) and not all(path and is_photo(path) for path in paths):
            return paths
    return [given]


def _ids_in_memory(rows: Any, count: int, encoding: Encoding) -> list[Any]:
    if "id" in getattr(rows, "columns", ()):
        return list(rows["id"])
    listed = rows if isinstance(rows, list | tuple) and encoding.image_encoder else []
    if listed and all(isinstance(item, str | PathLike) for item in listed):
        return [Path(item).name for item in listed]
    return list(range(1, count + 1))


def _origin(path: Path | None) -> str:
    return path.resolve().name if path else "examples"
