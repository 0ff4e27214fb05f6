"""Reading a data set in the format of Xian, Lampert, Schiele and Akata's xlsa17."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from tgg.base import limits
from tgg.base.errors import TggError, some
from tgg.base.settings import FetchSettings
from tgg.base.vectors import Array
from tgg.protocol.dataset import (
    Dataset,
    Encoding,
    Fetched,
    Info,
    number_columns,
    numbered_features,
    numbered_rows,
)
from tgg.readers.xlsa_source import BENCHMARKS, Place, child, open_folder

# The sizes of CUB's groups of attributes: bill shape, wing colour and so on.
CUB_PARTS = [9, 15, 15, 15, 4, 15, 6, 15, 11, 15, 15, 14, 3, 15]
CUB_PARTS += [15, 15, 15, 5, 5, 14, 4, 4, 4, 15, 15, 15, 15, 4]
OFFICIAL_WIDTH = 2048


@dataclass(frozen=True)
class MatFile:
    place: Place

    def _read(self, reader: Callable[..., Any], **options: Any) -> Any:
        try:
            with self.place.open("rb") as file:
                return reader(file, **options)
        except NotImplementedError:
            raise self.error("it is a MATLAB 7.3 file. Save it again with -v7.") from None
        except MemoryError:
            raise
        except Exception:  # SciPy raises many kinds, by where the damage lies.
            raise self.error("it is damaged, or not a MATLAB file. Copy it again.") from None

    def error(self, problem: str) -> TggError:
        return TggError(f"{self.place}: {problem}")

    def load(self, needed: list[str], optional: tuple[str, ...] = ()) -> dict[str, Array]:
        shapes = {name: shape for name, shape, _ in self._read(whosmat)}
        for key in needed:
            if key not in shapes:
                raise self.error(
                    f'it has no "{key}", only {some(shapes)}. '
                    "Check fetch.features_file and fetch.splits_file."
                )
            limits.check(self.place, f'values in "{key}"', int(np.prod(shapes[key])), limits.CELLS)
        content = self._read(loadmat, variable_names=[*needed, *optional])
        for key in needed:
            values = content.get(key)
            if not isinstance(values, np.ndarray) or values.dtype.kind not in "iufb":
                raise self.error(f'"{key}" is not a full matrix of numbers. Save it as one.')
            if values.ndim != 2:
                raise self.error(f'"{key}" has {values.ndim} dimensions. Save it with two.')
        return content

    def numbers(self, values: Array, key: str, most: int, of: str) -> Array:
        """1-based numbers as 0-based ones."""
        values = values.ravel()
        wrong = ~((values >= 1) & (values <= most) & (values == np.round(values)))
        if wrong.any():
            raise self.error(
                f'"{key}" holds {values[wrong][0]}, but {of} are numbered 1 to {most:,}. '
                "Use features and splits from the same data set."
            )
        return values.astype(np.int64) - 1

    def finite(self, matrix: Array, key: str, row: str) -> Array:
        with np.errstate(over="ignore"):
            matrix = matrix.astype(np.float32, copy=False)
        wrong = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
        if len(wrong):
            raise self.error(
                f'"{key}" has NaN or infinite values, first for {row} {wrong[0] + 1} '
                f"({len(wrong):,} in all). Replace them with numbers."
            )
        return matrix


def load_xlsa(name: str, source: str, settings: FetchSettings) -> Fetched:
    with open_folder(name, source, settings) as folder:
        return _read(folder, name.upper(), settings)


def _read(folder: Place, name: str, settings: FetchSettings) -> Fetched:
    split_file = _mat_file(folder, settings.splits_file, "fetch.splits_file")
    feature_file = _mat_file(folder, settings.features_file, "fetch.features_file")
    parts = ["trainval_loc", "test_seen_loc", "test_unseen_loc"]
    splits = split_file.load(
        ["att", *parts], ("original_att", "allclasses_names", "train_loc", "val_loc")
    )
    descriptions = _descriptions(split_file, splits)
    names = _names(split_file, splits, len(descriptions))
    labels, features = _labels_and_features(feature_file, len(names))

    def rows_in(key: str) -> Array:
        values = splits.get(key, np.empty(0))
        return split_file.numbers(
            values, key, len(labels), f"the rows of {feature_file.place.name}"
        )

    train, test_seen, test_unseen = map(rows_in, parts)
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
        width != OFFICIAL_WIDTH or settings.features_file != FetchSettings().features_file
    )
    info = Info(
        name=name,
        features=f"{width} columns from {settings.features_file}"
        + (", not the official features" if unofficial else ""),
        descriptions=f"{attributes} values from {settings.splits_file}",
        splits=release if name in BENCHMARKS else f"from {settings.splits_file}",
        encoding=Encoding(
            features=numbered_features(width),
            columns=number_columns(_attribute_names(folder, attributes), descriptions),
        ),
        parts=CUB_PARTS if name == "CUB" and attributes == sum(CUB_PARTS) else [],
        validation_classes=for_validation.tolist(),
    )
    rows = numbered_rows(labels, features)
    dataset = Dataset(info, names, descriptions, rows.take(np.sort(train)))
    test = np.sort(np.concatenate([test_seen, test_unseen]))
    return Fetched(dataset, rows.take(test), rows.take(test[:0]))


def _mat_file(folder: Place, name: str, param: str) -> MatFile:
    place = child(folder, name)
    if place is None:
        found = sorted(item.name for item in folder.iterdir() if item.name.endswith(".mat"))
        raise TggError(f"{folder}: there is no {name}, only {some(found)}. Set {param}.")
    return MatFile(place)


def _labels_and_features(file: MatFile, classes: int) -> tuple[Array, Array]:
    content = file.load(["features", "labels"])
    labels = file.numbers(content["labels"], "labels", classes, "the classes in the splits file")
    features = content["features"]
    if len(labels) not in features.shape:
        raise file.error(
            f'"features" is {features.shape[0]} by {features.shape[1]}, but there are '
            f"{len(labels):,} labels. Save one column of features for each label."
        )
    features = features.T if features.shape[1] == len(labels) else features
    limits.check_features(file.place, *features.shape)
    return labels, file.finite(features, "features", "row")


def _descriptions(file: MatFile, splits: dict[str, Array]) -> Array:
    limits.check_descriptions(file.place, *splits["att"].T.shape)
    descriptions = file.finite(splits["att"].T, "att", "class")
    original = splits.get("original_att", np.empty(0)).T
    if original.shape == descriptions.shape and original.max() > 1:
        # AwA marks a missing value with -1, on a scale of 0 to 100.
        missing = original == -1
        if np.array_equal(missing, descriptions < 0):
            known = np.maximum((~missing).sum(axis=0), 1)
            mean = (descriptions * ~missing).sum(axis=0) / known
            descriptions = np.where(missing, mean, descriptions)
    return np.ascontiguousarray(descriptions, np.float32)


def _names(file: MatFile, splits: dict[str, Array], classes: int) -> list[str]:
    if "allclasses_names" not in splits:
        return [f"class {number + 1}" for number in range(classes)]
    cells = splits["allclasses_names"].ravel()
    names = ["".join(map(str, np.ravel(cell))).strip() for cell in cells]
    if len(names) != classes:
        raise file.error(
            f'"allclasses_names" has {len(names)} names, but "att" describes {classes} classes. '
            'Save one column of "att" for each name.'
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise file.error(f'"allclasses_names" repeats {some(repeated)}. Give each its own name.')
    return names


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


def _lines(folder: Place, name: str) -> list[str]:
    place = child(folder, name)
    text = place.read_bytes().decode("utf-8-sig", "replace") if place else ""
    return [line.strip() for line in text.splitlines() if line.strip()]


def _listed_classes(folder: Place, names: list[str]) -> Array:
    listed = {line.casefold() for line in _lines(folder, "valclasses1.txt")}
    return np.flatnonzero([name.casefold() in listed for name in names])


def _attribute_names(folder: Place, count: int) -> list[str]:
    listed = [line.split(maxsplit=1)[-1] for line in _lines(folder, "attributes.txt")]
    usable = len(listed) == len(set(listed) - {"name"}) == count
    return listed if usable else [f"attribute {number + 1}" for number in range(count)]
