"""Few training rows in every class: how they are drawn, and what others would fit to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tgg.core.base.vectors import Array, blocks, class_means, unit
from tgg.core.data.folds import ROW_PARTS
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Scorer, class_weights
from tgg.project.studies.baselines import encoder_alone, logistic

# The first of each is taken where no rows can be set aside to choose on.
LOGISTIC_STRENGTHS = [100.0, 10.0, 1000.0]
GDA_WEIGHTS = [1.0, 0.001, 0.01, 0.03, 0.1, 0.3, 3.0, 10.0, 30.0, 100.0, 1000.0, 10_000.0]
ENCODER_LOGIT_SCALE = 100
# A method: given training rows, and then the value of its one setting, it gives a scorer.
Family = Callable[[Rows], Callable[[float], Scorer]]


@dataclass(frozen=True)
class Draw:
    """Each training row's `place` in its class. `aside` marks whole groups, which come last."""

    rows: Rows
    place: Array
    aside: Array

    def first(self, count: int) -> Rows:
        return self.rows.take(self.place < count)

    def chosen(self, family: Family, choices: Sequence[float], count: int) -> Scorer:
        """Choose on the rows set aside, fitted without them; then fit the first `count` rows."""
        drawn, held = self.place < count, self.rows.take(self.aside)
        if not len(held) or not (drawn & ~self.aside).any():
            return family(self.rows.take(drawn))(choices[0])
        fit = family(self.rows.take(drawn & ~self.aside))
        scorers = [fit(choice) for choice in choices]
        right = [best_classes(scorer, held.features) == held.labels for scorer in scorers]
        best = int(np.argmax(right @ class_weights(held.labels)))
        if (drawn & self.aside).any():
            return family(self.rows.take(drawn))(choices[best])
        return scorers[best]


def draw_rows(rows: Rows, seed: int) -> Draw:
    """Order each class's rows at random, with one from every group before any group's second."""
    random = np.random.default_rng([seed, 7])
    groups = random.permutation(np.unique(rows.groups))
    aside = np.isin(rows.groups, groups[: int(len(groups) / ROW_PARTS + 0.5)])
    table = pd.DataFrame({"label": rows.labels, "group": rows.groups, "aside": aside})
    table = table.iloc[random.permutation(len(rows))]
    table = table.assign(repeat=table.groupby(["label", "group"]).cumcount())
    table = table.sort_values(["aside", "repeat"], kind="stable")
    return Draw(rows, table.groupby("label").cumcount().sort_index().to_numpy(), aside)


def best_classes(scorer: Scorer, features: Array, allowed: Array | None = None) -> Array:
    found = []
    for block in blocks(len(features), features.shape[1], 512):
        scores = scorer(features[block])
        found.append(scores.argmax(1) if allowed is None else allowed[scores[:, allowed].argmax(1)])
    return np.concatenate(found)


def logistic_regression(draw: Draw, count: int, classes: int) -> Scorer:
    def family(rows: Rows) -> Callable[[float], Scorer]:
        return lambda strength: logistic(rows, classes, strength, 100)

    return draw.chosen(family, LOGISTIC_STRENGTHS, count)


def gda(draw: Draw, count: int, classes: int, named: Array | None) -> Scorer:
    """A Gaussian classifier added to the encoder's logits, if any (Wang et al., 2024)."""

    def family(rows: Rows) -> Callable[[float], Scorer]:
        gaussian = gaussian_classifier(rows, classes)
        if named is None:
            return lambda _: gaussian
        encoder = encoder_alone(named)
        return lambda weight: lambda x: ENCODER_LOGIT_SCALE * encoder(x) + weight * gaussian(x)

    return draw.chosen(family, GDA_WEIGHTS if named is not None else [1.0], count)


def gaussian_classifier(train: Rows, classes: int) -> Scorer:
    """One precision for all classes: width * (scatter + trace(covariance) I)^-1."""
    rows = unit(train.features).astype(np.float64)
    means = class_means(rows, train.labels, classes)
    residuals = rows - means[train.labels]
    scatter, width = residuals.T @ residuals, rows.shape[1]
    # With one row a class there is no scatter, and the spread of all rows gives the scale.
    trace = np.trace(scatter) / max(len(rows) - 1, 1)
    trace = trace if trace > 1e-12 else max(rows.var(axis=0).sum(), 1e-12)
    weights = width * np.linalg.solve(scatter + trace * np.eye(width), means.T)
    biases = -np.einsum("cd,dc->c", means, weights) / 2
    biases[np.bincount(train.labels, minlength=classes) == 0] = -np.inf
    return lambda features: unit(features) @ weights + biases
