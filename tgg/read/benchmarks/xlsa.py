"""Reading a data set in the format of Xian, Lampert, Schiele and Akata's xlsa17."""

import math
from collections import Counter

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.settings import FetchSettings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding, Fetched, Info, number_columns
from tgg.core.data.rows import numbered_features, numbered_rows
from tgg.read.benchmarks.mat_file import MatFile
from tgg.read.benchmarks.xlsa_layout import (
    FOLD_KEYS,
    SPLIT_KEYS,
    counted_from_zero,
    read_descriptions,
    read_features,
    read_labels,
)
from tgg.read.benchmarks.xlsa_source import BENCHMARKS, DiskOrZipPath, child, open_folder
from tgg.read.tables.usable import check_features, check_values

# The sizes of CUB's groups of attributes: bill shape, wing colour and so on.
CUB_PARTS = [9, 15, 15, 15, 4, 15, 6, 15, 11, 15, 15, 14, 3, 15]
CUB_PARTS += [15, 15, 15, 5, 5, 14, 4, 4, 4, 15, 15, 15, 15, 4]
OFFICIAL_WIDTH = 2048
OFFICIAL_ROWS = {"APY": 15_339, "AWA1": 30_475, "AWA2": 37_322, "CUB": 11_788, "SUN": 14_340}


def load_xlsa(name: str, source: str, settings: FetchSettings) -> Fetched:
    with open_folder(name, source, settings) as folder:
        return _read(folder, name.upper(), settings)


def _read(folder: DiskOrZipPath, name: str, settings: FetchSettings) -> Fetched:
    split_file = _mat_file(folder, settings.splits_file, "fetch.splits_file")
    feature_file = _mat_file(folder, settings.features_file, "fetch.features_file")
    split_file.load(["att", *SPLIT_KEYS], ["original_att", "allclasses_names", *FOLD_KEYS])
    _load_features(feature_file)
    labels = read_labels(feature_file)
    names = _names(split_file)
    descriptions = _filled(split_file, read_descriptions(split_file, names, labels))
    names = names or [f"class {number + 1}" for number in range(len(descriptions))]
    features = read_features(feature_file, len(labels))
    labels, splits = counted_from_zero(feature_file, split_file, labels, len(names))
    place, columns = str(feature_file.place), numbered_features(features.shape[1])
    del feature_file  # With it goes the matrix as it was saved, twice the size of ours.
    check_values(features, columns, lambda row: f"{place}, row {row + 1}")

    def rows_in(key: str) -> Array:
        return splits.get(key, np.empty(0, np.int64))

    train, test_seen, test_unseen = map(rows_in, SPLIT_KEYS)
    _check_splits(split_file, labels, names, train, test_seen, test_unseen)
    # Only the classes are taken from val_loc: in the 2018 release it holds test rows.
    for_validation = np.unique(labels[np.intersect1d(rows_in("val_loc"), train)])
    if not len(for_validation):
        for_validation = np.intersect1d(_listed_classes(folder, names), labels[train])
    if "val_loc" not in splits:
        release = "2019 release"
    elif np.isin(test_seen, np.concatenate([rows_in("train_loc"), rows_in("val_loc")])).any():
        release = "2018 release"
    else:
        release = "2019 or 2020 release" if name == "AWA1" else "2020 release"

    width, attributes = features.shape[1], descriptions.shape[1]
    unofficial = name in BENCHMARKS and (
        features.shape != (OFFICIAL_ROWS[name], OFFICIAL_WIDTH)
        or settings.features_file != FetchSettings().features_file
    )
    attribute_names = _attribute_names(folder, attributes)
    check_values(descriptions, attribute_names, lambda row: f"{split_file.place}, {names[row]}")
    if attributes == 1:
        warn(f"{split_file.place}: one attribute tells few classes apart. Add more attributes.")
    info = Info(
        name=name,
        features=f"{width} columns from {settings.features_file}"
        + (", not the official features" if unofficial else ""),
        descriptions=f"{attributes} values from {settings.splits_file}",
        splits=release if name in BENCHMARKS else f"from {settings.splits_file}",
        encoding=Encoding(
            features=columns,
            columns=number_columns(attribute_names, descriptions),
        ),
        parts=CUB_PARTS if name == "CUB" and attributes == sum(CUB_PARTS) else [],
        validation_classes=for_validation.tolist(),
    )
    rows = numbered_rows(labels, features)
    dataset = Dataset(info, names, descriptions, rows.take(np.sort(train)))
    check_features(place, dataset.train.features, dataset.train.labels, columns)
    test = np.sort(np.concatenate([test_seen, test_unseen]))
    return Fetched(dataset, rows.take(test), rows.take(test[:0]))


def _mat_file(folder: DiskOrZipPath, name: str, param: str) -> MatFile:
    place = child(folder, name)
    if place is None:
        found = sorted(item.name for item in folder.iterdir() if item.name.endswith(".mat"))
        raise TggError(f"{folder}: there is no {name}, only {some(found)}. Set {param}.")
    return MatFile(place)


def _load_features(file: MatFile) -> None:
    shape, rows = file.shapes.get("features", ()), max(file.shapes.get("labels") or [0])
    if rows and rows in shape:
        limits.check_features(file.place, rows, math.prod(shape) // rows)
    file.load(["features", "labels"])


def _filled(file: MatFile, descriptions: Array) -> Array:
    """Fill missing attributes with their mean. AwA marks them -1, on a scale of 0 to 100."""
    saved = file.matrix("original_att") if file.is_numeric("original_att") else np.empty(0)
    original = saved.T if saved.T.shape == descriptions.shape else saved
    if original.shape == descriptions.shape and original.max(initial=0) > 1:
        missing = original == -1
        if np.array_equal(missing, descriptions < 0):
            known = np.maximum((~missing).sum(axis=0), 1)
            mean = (descriptions * ~missing).sum(axis=0) / known
            descriptions = np.where(missing, mean, descriptions)
    return np.ascontiguousarray(descriptions, np.float32)


def _names(file: MatFile) -> list[str] | None:
    names = file.texts("allclasses_names")
    if names and not all(names):
        raise file.error(f'name {names.index("") + 1} of "allclasses_names" is blank. Fill it in.')
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise file.error(f'"allclasses_names" repeats {some(repeated)}. Give each its own name.')
    return names or None


def _check_splits(
    file: MatFile, labels: Array, names: list[str], train: Array, seen: Array, unseen: Array
) -> None:
    uses = np.bincount(np.concatenate([train, seen, unseen]), minlength=1)
    if uses.max() > 1:
        raise file.error(
            f"row {uses.argmax() + 1} stands more than once in trainval_loc, test_seen_loc and "
            "test_unseen_loc. Training and test rows must be disjoint."
        )
    if not len(train) or not len(unseen):
        raise file.error('"trainval_loc" or "test_unseen_loc" is empty. List some rows in each.')
    for key, wrong, problem in [
        ("test_unseen_loc", np.intersect1d(labels[unseen], labels[train]), "have training rows"),
        ("test_seen_loc", np.setdiff1d(labels[seen], labels[train]), "have no training rows"),
    ]:
        if len(wrong):
            raise file.error(
                f'the splits do not fit the features: "{key}" points at classes that {problem} '
                f"({some((names[label] for label in wrong), 3)}). "
                "Use features and splits from the same data set."
            )


def _lines(folder: DiskOrZipPath, name: str) -> list[str]:
    place = child(folder, name)
    text = place.read_bytes().decode("utf-8-sig", "replace") if place else ""
    return [line.strip() for line in text.splitlines() if line.strip()]


def _listed_classes(folder: DiskOrZipPath, names: list[str]) -> Array:
    listed = {line.casefold() for line in _lines(folder, "valclasses1.txt")}
    return np.flatnonzero([name.casefold() in listed for name in names])


def _attribute_names(folder: DiskOrZipPath, count: int) -> list[str]:
    listed = [line.split(maxsplit=1)[-1] for line in _lines(folder, "attributes.txt")]
    usable = len(listed) == len(set(listed) - {"name"}) == count
    return listed if usable else [f"attribute {number + 1}" for number in range(count)]
