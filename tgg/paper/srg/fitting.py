"""Fitting SRG to a data set: cross-validation, the offset, then the final fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.progress import progress
from tgg.core.base.settings import ReconstructSettings, Settings
from tgg.core.base.vectors import Array, class_means, lengths, unit
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FEWEST_SEEN_CLASSES, FINAL, Fold, search_folds
from tgg.core.data.scores import Metrics, Scorer, merit, rank
from tgg.core.data.tuning import tune
from tgg.core.space.space import Space, space_of
from tgg.core.space.whitening import no_whitening
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.srg.evaluation import SrgModel, prototype_scorer
from tgg.paper.srg.solver import Problem, make_problem, solve


@dataclass(frozen=True)
class Srg:
    model: SrgModel
    graphs: dict[str, Neighbours]
    objective: list[float]
    sparsity: float
    gamma: float
    problem: Problem
    validation: Metrics


def can_fit_srg(dataset: Dataset) -> bool:
    return bool(dataset.seen.sum() >= FEWEST_SEEN_CLASSES)


def fit_srg(
    dataset: Dataset, spaces: Mapping[str, Space], words: Array | None, settings: Settings
) -> Srg:
    if not can_fit_srg(dataset):
        raise TggError(
            f"SRG needs rows in {FEWEST_SEEN_CLASSES} classes or more. "
            "Give more classes rows, or set graph.kind to attributes."
        )
    options, whole, dataset = settings.reconstruct, dataset, dataset.plain
    raw = options.features == "raw"
    geometry = spaces[FINAL].geometry
    kinds = (
        [] if options.descriptions == "words" else [geometry.anchors.scale(dataset.descriptions)]
    )
    if options.descriptions != "attributes":
        assert words is not None
        kinds.append(words - words.mean(axis=0))
    descriptions = unit(np.hstack([unit(kind) for kind in kinds]))  # Each kind weighs the same.

    lambdas = [0.0] if options.regularisation == "none" else options.lambdas
    totals = dict.fromkeys(product(lambdas, options.gammas), 0.0)
    folds = search_folds(dataset, options.folds if len(totals) > 1 else 0, settings.seed)
    for fold in progress(folds, "cross-validating SRG", total=options.folds):
        if not raw:
            fold = space_of(dataset, fold, spaces[FINAL].choice, settings.space).fold
        problem, size = _problem(fold, descriptions, options)
        for choice in totals:
            prototypes = size * solve(problem, *choice, options.rounds, np.float32).prototypes
            ranking = rank(prototype_scorer(prototypes, raw), fold.held.features, fold.seen)
            totals[choice] += merit(ranking, fold.held.labels)
    sparsity, gamma = max(totals, key=totals.__getitem__)

    def plain(fold: Fold) -> Fold:
        train, held = map(whole.without_inner, (fold.train, fold.held))
        return replace(fold, train=train, held=held)

    chosen = {name: plain(space.raw) if raw else space.fold for name, space in spaces.items()}
    solved = {}

    def fit(name: str, choice: tuple[float, float]) -> Scorer:
        problem, size = _problem(chosen[name], descriptions, options)
        solution = solve(problem, *choice, options.rounds)
        solved[name] = problem, solution, (size * solution.prototypes).astype(np.float32)
        return prototype_scorer(solved[name][2], raw)

    tuned = tune(chosen, fit, [(sparsity, gamma)])
    problem, solution, final = solved[FINAL]
    projection = no_whitening(geometry.projection.centre) if raw else geometry.projection
    model = SrgModel(projection, raw, final, dataset.seen, tuned.offset)
    graphs = {name: found.coefficients for name, (_, found, _) in solved.items()}
    return Srg(model, graphs, solution.objective, sparsity, gamma, problem, tuned.validation)


def _problem(
    fold: Fold, descriptions: Array, options: ReconstructSettings
) -> tuple[Problem, float]:
    """A fold's problem, and the divisor that brought its means to about unit length.

    At that length one grid of settings suits any features.
    """
    means = class_means(fold.train.features, fold.train.labels, len(fold.classes))
    means = means if options.features == "raw" else unit(means)
    size = float(lengths(means[fold.seen]).mean()) or 1.0
    local = options.regularisation == "locality"
    descriptions = descriptions[fold.classes]
    return make_problem(descriptions, means / size, fold.seen, options.candidates, local), size
