"""Choosing the whitening and the anchors' kernel, on several folds of the training rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tgg.base.progress import progress
from tgg.base.settings import Scaling, SpaceSettings
from tgg.base.vectors import Array, class_means, largest, unit
from tgg.protocol.dataset import Dataset
from tgg.protocol.folds import Fold, search_folds
from tgg.protocol.scores import Ranking, merit
from tgg.space.anchors import fit_scale, kernel
from tgg.space.whitening import column_spreads, measure_scatter, no_whitening

# Columns whose spreads differ this much are probably in different units.
UNEVEN_SPREADS = 10
# Choices within this many points of the best cannot be told apart from it.
PLATEAU = 0.3


@dataclass(frozen=True)
class SpaceChoice:
    standardise: bool
    shrinkage: float
    scaling: Scaling
    gamma: float
    ridge: float


def choose_space(dataset: Dataset, settings: SpaceSettings, seed: int) -> SpaceChoice:
    return middle_of_the_best(merits(dataset, settings, seed))


def middle_of_the_best(scores: dict[SpaceChoice, float]) -> SpaceChoice:
    """The geometric mean of the choices that come near the best: steadier than the best itself."""
    best = max(scores, key=scores.__getitem__)
    near = [
        (choice.shrinkage, choice.gamma, choice.ridge)
        for choice, score in scores.items()
        if (choice.standardise, choice.scaling) == (best.standardise, best.scaling)
        and score >= scores[best] - PLATEAU
    ]
    shrinkage, gamma, ridge = (np.array(near) ** (1 / len(near))).prod(axis=0).tolist()
    return replace(best, shrinkage=shrinkage, gamma=gamma, ridge=ridge)


def merits(dataset: Dataset, settings: SpaceSettings, seed: int) -> dict[SpaceChoice, float]:
    """How well the nearest anchor does with each choice, averaged over the folds."""
    spreads = column_spreads(dataset.train.features)
    uneven = spreads.max() > UNEVEN_SPREADS * np.percentile(spreads, 25)
    totals: dict[SpaceChoice, float] = defaultdict(float)
    folds = search_folds(dataset, settings.folds, seed)
    for fold in progress(folds, "choosing the space", total=settings.folds):
        seen, unseen = np.flatnonzero(fold.seen), np.flatnonzero(~fold.seen)
        mixes = dict(_mixes(dataset.descriptions[fold.classes], fold.seen, settings))
        for (standardise, shrinkage), train, held in _whitenings(fold, settings, uneven):
            means = unit(class_means(train, fold.train.labels, len(fold.classes))[seen])
            # An anchor is a mix of seen means, so cosines with those are all that is needed.
            cosines, gram = held @ means.T, means @ means.T
            seen_index, seen_scores = largest(cosines, 1)
            for regression, mix in mixes.items():
                sizes = np.sqrt((mix @ gram * mix).sum(axis=1).clip(min=1e-24))
                index, scores = largest(cosines @ (mix.T / sizes), 1)
                ranking = Ranking(fold.seen, seen[seen_index], seen_scores, unseen[index], scores)
                choice = SpaceChoice(standardise, shrinkage, *regression)
                totals[choice] += merit(ranking, fold.held.labels) / settings.folds
    return totals


def _mixes(
    descriptions: Array, seen: Array, settings: SpaceSettings
) -> Iterator[tuple[tuple[Scaling, float, float], Array]]:
    for scaling, gamma in product(settings.scaling, settings.gamma):
        points = fit_scale(descriptions, scaling)(descriptions)
        similarity = kernel(points, points[seen], gamma)
        for ridge in settings.ridge:
            covariance = similarity[seen] + ridge * np.eye(seen.sum())
            mix = np.linalg.solve(covariance, similarity[~seen].T).T
            yield (scaling, gamma, ridge), mix.astype(np.float32)


def _whitenings(
    fold: Fold, settings: SpaceSettings, uneven: bool
) -> Iterator[tuple[tuple[bool, float], Array, Array]]:
    if not settings.whiten:
        project = no_whitening(fold.train)
        yield (False, 0.0), project(fold.train.features), project(fold.held.features)
        return
    for standardise in [False, True] if uneven else [False]:
        scatter = measure_scatter(fold.train, standardise)
        train = (fold.train.features - scatter.centre) @ scatter.axes
        held = (fold.held.features - scatter.centre) @ scatter.axes
        for shrinkage in settings.shrinkage:
            gains = scatter.gains(shrinkage)
            yield (standardise, shrinkage), unit(train * gains), unit(held * gains)
