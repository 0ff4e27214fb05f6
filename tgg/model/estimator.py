"""TGG as a scikit-learn estimator, with no DVC and no files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from tgg.core.base.errors import TggError, warn
from tgg.core.base.vectors import Array
from tgg.model.deciding import Restriction, labels_of
from tgg.model.fitting import model_of, settings_with
from tgg.model.model import Place
from tgg.read.samples.labels import as_cells, is_indicator, marks_of
from tgg.read.samples.memory import as_chunk, has_named_columns, label_texts
from tgg.read.samples.samples import class_finder
from tgg.read.sources.custom import from_memory
from tgg.read.tables.cells import fold_name


class TGGClassifier(ClassifierMixin, BaseEstimator):
    """Classifies among all the classes in `descriptions`, whether or not `y` holds them.

    `descriptions` is a data frame like classes.csv (with a `name` column, or names as its index),
    a list of names, a mapping from class to vector or text, or a matrix whose row numbers are the
    classes. Without it, the classes are those of `y`.
    `params` sets any other param of params.yaml by its dotted name, such as `train.steps`.
    """

    __module__ = "tgg"  # Pickles then name it as users do, wherever this file moves.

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
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        validation_classes: Sequence[Any] = (),
    ) -> Self:
        """`X` is features, photos or texts, or nothing. Rows of one group stay in one fold.

        `validation_classes` default to a seeded draw. Where `y` is an indicator matrix, with a
        column for each of the descriptions, so are the predictions.
        """
        given = {name: getattr(self, name) for name in ("seed", "lambda1", "lambda2", "device")}
        settings = settings_with(given | dict(self.params or {}))
        X, frame, several = _checked(X), _class_frame(self.descriptions), is_indicator(y)
        frame, labels, typed = _several(frame, y) if several else _classes(frame, _targets(y))
        table = None if frame is None else as_chunk("descriptions", frame)
        dataset = from_memory(table, X, labels, groups, settings, several)
        if several and len(validation_classes):
            raise TggError("validation_classes makes no sense with several labels. Leave it out.")
        if len(validation_classes):
            asked = labels_of(dataset.names, validation_classes)
            chosen = {"validation_classes": np.intersect1d(asked, dataset.train.labels).tolist()}
            dataset = replace(dataset, info=dataset.info.model_copy(update=chosen))
        self.model_, fitted = model_of(dataset, settings)
        if frame is None:
            find = class_finder(dataset.names)
            typed = typed[np.argsort([find(name) or 0 for name in label_texts(typed)])]
        self._typed = pd.Series(typed, dataset.names)
        self.n_features_in_ = len(dataset.info.encoding.features)
        self.validation_, self.notes_ = fitted.validation, [*dataset.info.notes, *fitted.notes]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Array:
        """Sorted, as scikit-learn expects, and with any that were added to `model_` since."""
        labels, order = self._labels()
        return labels[order]

    def predict_proba(
        self,
        X: Any,
        classes: Restriction = None,
        *,
        together: bool = False,
        new_share: float | None = None,
    ) -> Array:
        _, order = self._labels()
        X = _checked(X, self.n_features_in_)
        found = self.model_.predict_proba(X, classes, together=together, new_share=new_share)
        return found[:, order]

    def predict(
        self,
        X: Any,
        classes: Restriction = None,
        *,
        together: bool = False,
        new_share: float | None = None,
    ) -> Array:
        labels, _ = self._labels()
        X = _checked(X, self.n_features_in_)
        names = self.model_.predict(X, classes, together=together, new_share=new_share)
        if self.model_.several:
            return marks_of([cell or "" for cell in names], list(self.model_.classes_)).astype(int)
        places = pd.Index(self.model_.classes_).get_indexer(names)
        return np.where(places < 0, names, labels[places]) if (places < 0).any() else labels[places]

    def save(self, path: Place, force: bool = False) -> None:
        """Write a model that `tgg.load` and `tgg predict` open."""
        check_is_fitted(self)
        self.model_.save(path, force)

    def _labels(self) -> tuple[Array, Array]:
        """The model's classes as the caller writes them, and the order that sorts them."""
        check_is_fitted(self)
        names, typed = self.model_.classes_, self._typed.to_numpy()
        at = self._typed.index.get_indexer(names)
        added, labels = _cast(names[at < 0], typed), typed[at]
        if len(added):
            labels = labels.astype(np.result_type(labels, added))
            labels[at < 0] = added
        if self.model_.several:  # As the columns of `y`.
            return labels, np.arange(len(labels))
        keys = [(isinstance(label, str), label) for label in labels.tolist()]
        return labels, np.array(sorted(range(len(keys)), key=keys.__getitem__))


def _class_frame(descriptions: Any) -> pd.DataFrame | None:
    if descriptions is None:
        return None
    if isinstance(descriptions, Mapping):
        frame = pd.DataFrame(list(descriptions.values()), index=list(descriptions))
        if all(isinstance(value, str) for value in descriptions.values()):
            frame.columns = ["description"]
    elif isinstance(descriptions, pd.Series) and descriptions.name not in (None, "name"):
        frame = descriptions.to_frame()
    else:
        frame = pd.DataFrame(descriptions)
        if np.ndim(descriptions) == 1 and all(isinstance(cell, str) for cell in descriptions):
            frame.columns = ["name"]
    frame = frame.rename(columns=lambda name: "name" if fold_name(str(name)) == "name" else name)
    return frame if "name" in frame else frame.rename_axis("name").reset_index()


def _checked(X: Any, width: int | None = None) -> Any:
    """A bare matrix is refused in scikit-learn's words. Our readers check everything else."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    if len(getattr(X, "shape", ())) != 2 or has_named_columns(X):
        return X
    if X.shape[1] == 1 and np.asarray(X).dtype.kind in "OU":  # A column of texts or photos.
        return X
    try:
        check_array(X, ensure_min_samples=0, input_name="X")
    except ValueError as error:
        raise TggError(str(error)) from None
    if width not in (None, X.shape[1]):
        raise TggError(
            f"X has {X.shape[1]} features, but TGGClassifier is expecting {width} features as "
            "input. Give the same features."
        )
    return X


def _targets(y: Any) -> Array:
    try:
        targets = np.array([], object) if y is None else column_or_1d(y, warn=True)
    except ValueError as error:
        raise TggError(str(error)) from None
    if any(isinstance(label, list | tuple | set) for label in targets):
        raise TggError("y holds lists. Make an indicator matrix of them, with MultiLabelBinarizer.")
    return targets


def _classes(frame: pd.DataFrame | None, y: Array) -> tuple[pd.DataFrame | None, Array, Array]:
    """The table of classes and the labels to fit on, and each class as the caller writes it."""
    if frame is None:
        if not len(y):
            raise TggError("there are no classes. Give descriptions, or y should be a 1d array.")
        if y.dtype.kind == "f" and not (np.isfinite(y) & (y == y.round())).all():
            raise TggError("y has continuous values, NaN or infinity. Give each row's class.")
        return None, y, pd.unique(y)
    names = frame["name"].to_numpy()
    if not _are_positions(y, names):
        return frame, y, _cast(names, y) if len(y) else names
    # cross_val_predict replaces the labels with their positions among the sorted labels.
    if y.max() < len(names) - 1:
        warn(
            "y holds numbers that are not names in descriptions, as cross_val_predict gives them, "
            "and too few to say which classes they are. So descriptions is not used."
        )
        return None, y, pd.unique(y)
    warn("y holds numbers, not names, so they are taken as positions among the sorted names.")
    order = np.argsort(names)
    return frame, names[order][y], np.argsort(order)


def _several(frame: pd.DataFrame | None, y: Any) -> tuple[pd.DataFrame | None, Array, Array]:
    """As `_classes`. A data frame's columns are matched to the descriptions by name."""
    if frame is None:
        frame = pd.DataFrame({"name": getattr(y, "columns", range(np.shape(y)[1]))})
    elif has_named_columns(y) and len(y.columns) == len(frame):
        frame = frame.iloc[[labels_of(label_texts(frame["name"]), name)[0] for name in y.columns]]
    return (
        frame,
        np.array(as_cells(y, label_texts(frame["name"])), object),
        frame["name"].to_numpy(),
    )


def _are_positions(y: Array, names: Array) -> bool:
    if y.dtype.kind not in "iu" or not len(y) or y.min() < 0 or y.max() >= len(names):
        return False
    return None in map(class_finder(label_texts(names)), label_texts(np.unique(y)))


def _cast(labels: Array, like: Array) -> Array:
    """Numbers and their spellings, in the form that `like` has, where they all can be."""
    if all(isinstance(label, str) for label in like):
        return np.array(list(map(str, labels)), object)
    with suppress(ValueError):
        return pd.to_numeric(labels) if labels.dtype.kind == "O" else labels
    return labels
