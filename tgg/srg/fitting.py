"""Fitting SRG to a data set: cross-validation, the offset, then the final fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from tgg.base.progress import progress
from tgg.base.settings import ReconstructSettings, Settings
from tgg.base.vectors import Array, class_means, lengths, unit
from tgg.graph.class_graph import Neighbours
from tgg.protocol.dataset import Dataset
from tgg.protocol.folds import FOLDS, Fold, make_fold, search_folds
from tgg.protocol.scores import Scorer, best_offset, by_cosine, merit, rank
from tgg.space.space import Space, projected
from tgg.space.whitening import Projection, fit_projection, no_whitening
from tgg.srg.solver import Problem, directions, make_problem, solve


@dataclass(frozen=True)
class SrgModel:
    """Nearest prototype: by cosine after `projection`, or by distance on raw features."""

    projection: Projection
    raw: bool
    prototypes: Array
    seen: Array
    offset: float

    def scores(self, features: Array) -> Array:
        rows = features if self.raw else self.projection(features)
        return _scorer(self.prototypes, self.raw)(rows)


@dataclass(frozen=True)
class Srg:
    model: SrgModel
    graphs: dict[str, Neighbours]
    objective: list[float]
    sparsity: float
    gamma: float
    problem: Problem


def fit_srg(
    dataset: Dataset, spaces: Mapping[str, Space], words: Array | None, settings: Settings
) -> Srg:
    options = settings.reconstruct
    raw = options.features == "raw"
    geometry = spaces["final"].geometry
    kinds = (
        [] if options.descriptions == "words" else [geometry.anchors.scale(dataset.descriptions)]
    )
    if options.descriptions != "attributes":
        assert words is not None
        kinds.append(words - words.mean(axis=0))
    descriptions = directions(*kinds)

    lambdas = [0.0] if options.regularisation == "none" else options.lambdas
    totals = dict.fromkeys(product(lambdas, options.gammas), 0.0)
    folds = search_folds(dataset, options.folds if len(totals) > 1 else 0, settings.seed)
    for fold in progress(folds, "cross-validating SRG", total=options.folds):
        if not raw:
            fold = projected(fold, fit_projection(fold.train, geometry.whitening))
        problem, size = _problem(fold, descriptions, options)
        for choice in totals:
            prototypes = size * solve(problem, *choice, options.rounds).prototypes
            ranking = rank(_scorer(prototypes, raw), fold.held.features, fold.seen)
            totals[choice] += merit(ranking, fold.held.labels)
    sparsity, gamma = max(totals, key=totals.__getitem__)

    graphs = {}
    for name in FOLDS:
        fold = make_fold(dataset, name, settings.seed) if raw else spaces[name].fold
        problem, size = _problem(fold, descriptions, options)
        solution = solve(problem, sparsity, gamma, options.rounds)
        graphs[name] = solution.coefficients
        prototypes = (size * solution.prototypes).astype(np.float32)
        if name == "validation":
            ranking = rank(_scorer(prototypes, raw), fold.held.features, fold.seen)
            offset = best_offset(ranking, fold.held.labels)
    projection = no_whitening(fold.train) if raw else geometry.projection
    model = SrgModel(projection, raw, prototypes, fold.seen, offset)
    return Srg(model, graphs, solution.objective, sparsity, gamma, problem)


def _problem(
    fold: Fold, descriptions: Array, options: ReconstructSettings
) -> tuple[Problem, float]:
    """The means are brought to about unit length, so that one grid suits any features."""
    means = class_means(fold.train.features, fold.train.labels, len(fold.classes))
    means = means if options.features == "raw" else unit(means)
    size = float(lengths(means[fold.seen]).mean()) or 1.0
    local = options.regularisation == "locality"
    own = descriptions[fold.classes]
    return make_problem(own, means / size, fold.seen, options.candidates, local), size


def _scorer(prototypes: Array, raw: bool) -> Scorer:
    prototypes = prototypes.astype(np.float32, copy=False)
    if not raw:
        return by_cosine(unit(prototypes))
    halved = lengths(prototypes) ** 2 / 2
    return lambda rows: rows @ prototypes.T - halved
