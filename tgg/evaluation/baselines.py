"""Baselines under TGG's rules: each is tuned on the validation fold, then refitted."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from tgg.base.vectors import Array, class_means, unit
from tgg.protocol.dataset import Dataset, Rows
from tgg.protocol.folds import FOLDS, Fold, make_fold
from tgg.protocol.scores import Metrics, Scorer, best_offset, by_cosine, merit, rank, summarise
from tgg.space.space import Space

ESZSL_RIDGES = [10.0**power for power in range(-3, 4)]
SOFTMAX_STRENGTHS = [1.0, 10.0, 100.0]


def tuned(
    folds: Mapping[str, Fold], fit: Callable[[str, Any], Scorer], choices: Iterable[Any], test: Rows
) -> Metrics:
    """`fit` takes a fold's name and one choice."""
    trial = folds["validation"]
    rankings = {c: rank(fit("validation", c), trial.held.features, trial.seen) for c in choices}
    choice = max(rankings, key=lambda c: merit(rankings[c], trial.held.labels))
    offset = best_offset(rankings[choice], trial.held.labels)
    ranking = rank(fit("final", choice), test.features, folds["final"].seen)
    return summarise(ranking, test.labels, offset)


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


def eszsl(dataset: Dataset, test: Rows, seed: int) -> Metrics:
    """On raw features and descriptions, both at unit length."""
    folds = {name: make_fold(dataset, name, seed) for name in FOLDS}
    described = {name: unit(dataset.descriptions[fold.classes]) for name, fold in folds.items()}
    solvers = {
        name: eszsl_solver(unit(fold.train.features), fold.train.labels, described[name])
        for name, fold in folds.items()
    }

    def fit(name: str, ridges: tuple[float, float]) -> Scorer:
        weights = (solvers[name](*ridges) @ described[name].T).astype(np.float32)
        return lambda rows: unit(rows) @ weights

    return tuned(folds, fit, product(ESZSL_RIDGES, repeat=2), test)


def nearest_anchor(spaces: Mapping[str, Space], projected_test: Rows) -> Metrics:
    """Its whitening and kernel were chosen on validation with the space."""
    folds = {name: space.fold for name, space in spaces.items()}
    return tuned(folds, lambda name, _: by_cosine(spaces[name].prototypes), [None], projected_test)


def softmax_on_dummies(
    spaces: Mapping[str, Space], dummies: Mapping[str, Rows], projected_test: Rows
) -> Metrics:
    """Logistic regression on the seen classes' rows and the unseen classes' dummies."""

    def fit(name: str, strength: float) -> Scorer:
        rows = spaces[name].fold.train.joined(dummies[name])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LogisticRegression(C=strength, class_weight="balanced", max_iter=60)
            return model.fit(unit(rows.features), rows.labels).decision_function

    folds = {name: space.fold for name, space in spaces.items()}
    return tuned(folds, fit, SOFTMAX_STRENGTHS, projected_test)
