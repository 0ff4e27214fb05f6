"""A user's method under our rules: our folds, our offset, and no sight of a test label."""

import inspect
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from tgg.core.base.devices import seeded
from tgg.core.base.errors import TggError
from tgg.core.base.user_code import UserCode, short_path
from tgg.core.base.vectors import Array
from tgg.core.data.folds import Fold
from tgg.core.data.scores import Scorer
from tgg.core.data.tuning import Tuned, tune


def tune_method(
    method: UserCode, folds: Mapping[str, Fold], descriptions: Array, seed: int
) -> Tuned:
    """Tune and fit a user's method, with each combination in its `grid` as its arguments."""
    with method.running():
        grid = list(ParameterGrid(getattr(method.thing, "grid", {})))
        takes_seed = "random_state" in inspect.signature(method.thing).parameters

    def fit(name: str, choice: int) -> Scorer:
        fold = folds[name]
        random.seed(seed)
        np.random.seed(seed)
        with method.running(), seeded(seed):
            model = method.thing(**({"random_state": seed} if takes_seed else {}) | grid[choice])
            # Copies, because a method may change them in place.
            rows, labels = fold.train.features.copy(), fold.train.labels.copy()
            model.fit(rows, labels, descriptions[fold.classes])
        return lambda features: _scores(method, model, features, len(fold.classes), seed)

    return tune(folds, fit, range(len(grid)))


def _scores(method: UserCode, model: Any, features: Array, classes: int, seed: int) -> Array:
    with method.running(), seeded(seed):
        scores = np.asarray(model.decision_function(features.copy()), np.float64)
    gave = f"{short_path(method.file)}: {method.thing.__name__}.decision_function gave"
    if scores.shape != (len(features), classes):
        raise TggError(
            f"{gave} an array of shape {scores.shape}, and {(len(features), classes)} is needed: "
            "a column for each row of descriptions, classes without training rows included."
        )
    if not np.isfinite(scores).all():
        raise TggError(f"{gave} {scores[~np.isfinite(scores)][0]}. Every score must be finite.")
    return scores
