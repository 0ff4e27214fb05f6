"""Choosing the whitening and the anchors' kernel, on several folds of the training rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from tgg.anchors import fit_scale, kernel
from tgg.datasets.dataset import Dataset
from tgg.folds import Fold, search_folds
from tgg.progress import progress
from tgg.scores import Ranking, merit
from tgg.settings import Scaling, SpaceSettings
from tgg.vectors import Array, class_means, largest, unit
from tgg.whitening import column_spreads, measure_scatter, no_whitening

# Columns whose spreads differ this much are probably in different units.
UNEVEN_SPREADS = 10


@dataclass(frozen=True)
class SpaceChoice:
    standardise: bool
    shrinkage: float
    scaling: Scaling
    gamma: float
    ridge: float


def choose_space(dataset: Dataset, settings: SpaceSettings, seed: int) -> SpaceChoice:
    """The choice with which the nearest anchor does best, summed over the folds."""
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
                totals[choice] += merit(ranking, fold.held.labels)
    return max(totals, key=totals.__getitem__)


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
