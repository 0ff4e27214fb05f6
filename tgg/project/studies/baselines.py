"""Zero-shot baselines under TGG's rules: its validation folds, its offset, and a refit."""

import warnings
from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from tgg.core.base.vectors import Array, class_means, unit
from tgg.core.data.folds import Fold
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Scorer
from tgg.core.data.tuning import Tuned, tune
from tgg.core.space.vote import voted

# The first of each is what a data set with no validation fold gets.
ESZSL_RIDGES = [1.0, 0.001, 0.01, 0.1, 10.0, 100.0, 1000.0]
SOFTMAX_STRENGTHS = [10.0, 1.0, 100.0]


def eszsl_solver(features: Array, labels: Array, descriptions: Array) -> Callable[..., Array]:
    """V = (X'X + gamma I)^-1 X'Y S (S'S + lambda I)^-1 (Romera-Paredes and Torr, 2015)."""
    counts = np.bincount(labels, minlength=len(descriptions))
    sums = class_means(features, labels, len(counts)) * counts[:, None]
    seen = descriptions[counts > 0].astype(np.float64)
    left, left_axes = np.linalg.eigh((features.T @ features).astype(np.float64))
    right, right_axes = np.linalg.eigh(seen.T @ seen)
    core = left_axes.T @ sums[counts > 0].T @ seen @ right_axes

    def solve(gamma: float, lambda_: float) -> Array:
        return left_axes @ (core / np.outer(left.clip(0) + gamma, right + lambda_)) @ right_axes.T

    return solve


def eszsl(folds: Mapping[str, Fold], descriptions: Array) -> Tuned:
    """ESZSL on raw features and descriptions, both at unit length."""
    described = {name: unit(descriptions[fold.classes]) for name, fold in folds.items()}
    solvers = {
        name: eszsl_solver(unit(fold.train.features), fold.train.labels, described[name])
        for name, fold in folds.items()
    }

    def fit(name: str, ridges: tuple[float, ...]) -> Scorer:
        weights = (solvers[name](*ridges) @ described[name].T).astype(np.float32)
        return lambda rows: unit(rows) @ weights

    return tune(folds, fit, product(ESZSL_RIDGES, repeat=2))


def softmax_on_dummies(folds: Mapping[str, Fold], dummies: Mapping[str, Rows]) -> Tuned:
    """Logistic regression on the seen classes' projected rows and the unseen classes' dummies."""

    def fit(name: str, strength: float) -> Scorer:
        fold = folds[name]
        return logistic(fold.train.joined(dummies[name]), len(fold.classes), strength, 60)

    return tune(folds, fit, SOFTMAX_STRENGTHS)


def logistic(train: Rows, classes: int, strength: float, iterations: int) -> Scorer:
    """Logistic regression on rows at unit length. A class with no rows never wins."""
    present = np.unique(train.labels)
    weights = np.zeros((train.features.shape[1], classes), np.float32)
    biases = np.where(np.isin(np.arange(classes), present), 0, -np.inf).astype(np.float32)
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=strength, class_weight="balanced", max_iter=iterations)
            model.fit(unit(train.features), train.labels)
        fitted = present[-len(model.coef_) :]  # Of two classes, the first keeps a score of 0.
        weights[:, fitted], biases[fitted] = model.coef_.T, model.intercept_
    return lambda rows: unit(rows) @ weights + biases


def encoder_alone(named: Array) -> Scorer:
    """The cosine to each class's vector in the rows' own space."""
    vectors = unit(named)
    return lambda rows: voted(vectors, rows)
