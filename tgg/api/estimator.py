"""TGG as a scikit-learn estimator, with no DVC and no files."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tgg.api.model import Model, Restriction
from tgg.api.pipeline import fit
from tgg.base import limits
from tgg.base.errors import TggError, did_you_mean
from tgg.base.settings import Settings
from tgg.base.vectors import Array
from tgg.classifier.model_file import Saved
from tgg.protocol.dataset import Dataset, Info, Rows, numbered_features
from tgg.readers.attributes import check_distinct, class_names, describe
from tgg.readers.custom import class_encoding
from tgg.readers.inputs import as_chunk, as_matrix, has_named_columns
from tgg.readers.numberbatch import words_for
from tgg.readers.samples import NOT_FEATURES, class_finder
from tgg.readers.tables import fold_name


class TGGClassifier(ClassifierMixin, BaseEstimator):
    """Classifies among all the classes in `descriptions`, whether or not `y` holds them.

    `descriptions` is a data frame like classes.csv (with a `name` column, or names as its index),
    a mapping from class to vector, or a matrix whose row numbers are the classes.
    `params` sets any other param of params.yaml by its dotted name, such as `train.steps`.
    """

    def __init__(
        self,
        descriptions: Any = None,
        *,
        seed: int = 0,
        lambda1: float = 0.5,
        lambda2: float = 0.5,
        device: str = "auto",
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.descriptions = descriptions
        self.seed = seed
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.device = device
        self.params = params

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        validation_classes: Sequence[Any] = (),
    ) -> Self:
        """Rows of one group stay in one fold. `validation_classes` default to a seeded draw."""
        given = {name: getattr(self, name) for name in ("seed", "lambda1", "lambda2", "device")}
        changes = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in (given | dict(self.params or {})).items()
        }
        settings = Settings().changed(changes)
        frame = _class_frame(self.descriptions)
        table = as_chunk("descriptions", frame)
        names = class_names(table)
        columns, features = _features(X)
        labels = _labels(y, names)
        numbers = np.arange(len(features))
        groups = numbers if groups is None else pd.factorize(np.ravel(groups))[0]
        if not len(features) == len(labels) == len(groups):
            raise TggError(
                f"X has {len(features)} rows. Give y, and any groups, one entry for each."
            )
        encoding = class_encoding(table, settings.fetch).model_copy(update={"features": columns})
        descriptions = describe(table, encoding, settings.device)
        check_distinct(table.path, names, descriptions)
        info = Info(
            name="X",
            features="X",
            descriptions="descriptions",
            splits="none",
            encoding=encoding,
            validation_classes=np.intersect1d(_labels(validation_classes, names), labels).tolist(),
        )
        dataset = Dataset(info, names, descriptions, Rows(numbers, labels, features, groups))
        fitted = fit(dataset, words_for(names, settings), settings)
        self.model_ = Model(Saved(names, encoding, fitted.classifier), settings.device)
        self.classes_ = frame["name"].to_numpy()
        self.n_features_in_ = features.shape[1]
        self.validation_ = fitted.validation
        return self

    def predict_proba(self, X: Any, classes: Restriction = None) -> Array:
        check_is_fitted(self)
        return self.model_.predict_proba(X, classes)

    def predict(self, X: Any, classes: Restriction = None) -> Array:
        check_is_fitted(self)
        names = pd.Index(self.model_.classes_)
        return self.classes_[names.get_indexer(self.model_.predict(X, classes))]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model that `tgg.load` and `tgg predict` open."""
        check_is_fitted(self)
        self.model_.save(path)


def _class_frame(descriptions: Any) -> pd.DataFrame:
    if descriptions is None:
        raise TggError("descriptions is not set. Give one row for each class, seen or unseen.")
    if isinstance(descriptions, Mapping):
        frame = pd.DataFrame(list(descriptions.values()), index=list(descriptions))
        if all(isinstance(value, str) for value in descriptions.values()):
            frame.columns = ["description"]
    else:
        frame = pd.DataFrame(descriptions)
    frame = frame.rename(columns=lambda name: "name" if fold_name(str(name)) == "name" else name)
    return frame if "name" in frame else frame.rename_axis("name").reset_index()


def _features(rows: Any) -> tuple[list[str], Array]:
    if has_named_columns(rows):
        chunk = as_chunk("X", rows)
        columns = chunk.others(NOT_FEATURES)
        features = chunk.numbers(columns)
    else:
        features = as_matrix(rows, "the values of X")
        columns = numbered_features(features.shape[1])
    limits.check_features("X", *features.shape)
    return columns, np.ascontiguousarray(features)


def _labels(given: Any, names: list[str]) -> Array:
    find = class_finder(names)
    texts = as_chunk("y", pd.DataFrame({"label": np.ravel(given)})).text("label")
    labels = [find(text) for text in texts]
    if None in labels:
        name = texts[labels.index(None)]
        hint = did_you_mean(name, names) or " Add a row for it."
        raise TggError(f'class "{name}" is not in descriptions.{hint}')
    return np.array(labels, np.int64)
