"""What the stages hand to each other: records as safetensors, and spaces as folders."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from tgg.core.base.records import Record, flatten, unflatten
from tgg.core.base.vectors import Array, class_sums
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FINAL, VALIDATION_FOLDS, Fold
from tgg.core.data.rows import numbered_features
from tgg.core.data.store import arrow_column, read_matrix, read_rows, write_matrix, write_rows
from tgg.core.space.geometry import Geometry, SpaceChoice
from tgg.core.space.names import Described
from tgg.core.space.space import Space
from tgg.core.writing.files import atomic, read_json, write_json


def write_record(path: Path, record: Any, **more: Array) -> None:
    with atomic(path.with_suffix(".safetensors")) as draft:
        draft.write_bytes(save(flatten(record) | more))


def read_record(path: Path, kind: type[Record]) -> Record:
    return unflatten(kind, load_file(path.with_suffix(".safetensors")))


def write_spaces(folder: Path, spaces: dict[str, Space]) -> None:
    write_json(folder / "choice.json", asdict(spaces[FINAL].choice))
    for name, space in spaces.items():
        fold = space.fold
        more = flatten(space.described) | {"classes": fold.classes}
        more["seen_weight"] = np.array(fold.seen_weight)
        write_record(folder / name / "geometry", space.geometry, **more)
        write_json(folder / name / "names.json", space.names)
        write_rows(folder / name / "train.parquet", fold.train, space.names)
        write_rows(folder / name / "held.parquet", fold.held, space.names)


def read_spaces(folder: Path, dataset: Dataset | None = None) -> dict[str, Space]:
    """Read each fold's space. Only with the `dataset` can they find their raw rows."""
    spaces, source = {}, dataset.train if dataset else None
    choice = SpaceChoice(**read_json(folder / "choice.json"))
    for name in (*VALIDATION_FOLDS, FINAL):
        if not (folder / name).is_dir():
            continue
        arrays = load_file(folder / name / "geometry.safetensors")
        names = read_json(folder / name / "names.json")
        train, held = (read_rows(folder / name / f"{p}.parquet", names) for p in ("train", "held"))
        fold = Fold(arrays["classes"], train, held, float(arrays.get("seen_weight", 0)))
        arrays.setdefault("named", np.empty((len(names), 0), np.float32))
        described, geometry = unflatten(Described, arrays), unflatten(Geometry, arrays)
        sums = class_sums(train.features, train.labels, len(names))
        counts = np.bincount(train.labels, minlength=len(names))
        spaces[name] = Space(fold, names, described, geometry, choice, sums, counts, source)
    return spaces


def write_words(path: Path, names: list[str], words: Array | None) -> None:
    """Write the classes' word vectors. With none, the file has names alone."""
    words = np.empty((len(names), 0), np.float32) if words is None else words
    write_matrix(path, {"name": arrow_column(names)}, words, numbered_features(words.shape[1]))


def read_words(path: Path) -> Array | None:
    words = read_matrix(path, 1)[1]
    return words if words.size else None
