"""Fitting: choose a recipe in closed form, then train the network and keep it only if it wins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from tgg.core.base.settings import Settings
from tgg.core.base.vectors import class_means, unit
from tgg.core.data.dataset import Dataset, Rows
from tgg.core.data.folds import FINAL
from tgg.core.data.scores import Metrics, rounded
from tgg.core.data.tuning import UNMEASURED
from tgg.core.evidence.evidence import evidence_of
from tgg.core.space.space import Space
from tgg.heads.classifier.classifier import Fitted
from tgg.heads.classifier.recipe import USUAL, Recipe
from tgg.heads.classifier.terms.basis import (
    DISCRIMINANT,
    MOST_CLASSES,
    NETWORK,
    at_most,
    dummies_each,
)
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.building import OPTIONAL, build
from tgg.heads.one.build.calibration import calibrate, with_transduction
from tgg.heads.one.build.choosing import choose_terms, choose_weights
from tgg.heads.one.build.held_out import BASELINE, Trial, task_of, validated
from tgg.heads.one.build.log_loss import least_loss
from tgg.heads.one.build.notes import notes_on
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.training import Training, fitted_to, train_network


@dataclass(frozen=True)
class Prepared:
    """One fold, as the stages before `train` leave it. With no `dummies` it can have no network.

    They are a function, so that a fit which needs none trains no generator.
    """

    space: Space
    graph: Neighbours
    dummies: Callable[[], Rows] | None


def fit_classifier(
    dataset: Dataset, prepared: Mapping[str, Prepared], settings: Settings, device: torch.device
) -> Fitted:
    """Make every choice on the validation folds, then build again on all training rows."""
    final, options = prepared[FINAL], settings.train
    settings, evidence = fitted_to(settings, dataset.seen), evidence_of(replace(dataset, pile=None))
    evidence = evidence.keeping(dataset.train).with_pile(dataset.pile or evidence.pile)
    folds = {name: own.space.raw for name, own in prepared.items() if name != FINAL}
    projections = {name: own.space.geometry.projection for name, own in prepared.items()}
    recipe = Recipe(
        seed=settings.seed,
        space=settings.space,
        offered=OPTIONAL if options.rows and len(dataset.names) <= MOST_CLASSES else (),
        with_offset=options.offset,
        choice=final.space.choice,
        calibration=USUAL,
    )
    recipe, plain = choose_terms(evidence, recipe, folds, projections)
    trained, chosen, steps, curve, alone = None, plain, 0, [], []
    # Along one component every row has the same direction or the opposite, so nothing can move.
    if plain and final.dummies and final.space.sums.shape[1] > 1:
        runs = [_train(prepared[name], recipe, settings, device, options.steps) for name in folds]
        bare = recipe.but(with_pile=False)
        trials = [own.built_with(bare, run) for own, (run, _) in zip(plain, runs, strict=True)]
        steps, curve = round(np.mean([run.steps for _, run in runs])), runs[0][1].curve
        alone = [own.weighted(dict.fromkeys([*OPTIONAL, DISCRIMINANT], 0)) for own in trials]
        linear = [own.weighted({DISCRIMINANT: 0}) for own in trials]
        weights = choose_weights(linear, [NETWORK]) if options.switch_off else {NETWORK: 1}
        if weights[NETWORK]:
            chosen = [own.weighted(weights) for own in trials]
            trained = replace(
                _train(final, recipe, settings, device, steps)[0],
                weight=weights[NETWORK],
                calibration=with_transduction(chosen, calibrate(chosen, recipe)),
                reference=calibrate(plain, recipe),
            )
    if not trained:
        recipe = recipe.but(calibration=with_transduction(plain, recipe.calibration))
    classifier = build(evidence, recipe, trained, projections[FINAL])
    validation = _headline(chosen, options.offset) | {
        "seen_only": validated(chosen).scores["seen_only"] if chosen else np.nan,
        "baseline": _headline([own.weighted(BASELINE) for own in plain]),
        "network": _headline(alone, options.offset)
        | {"loss": least_loss([task_of(alone)]).loss if alone else np.nan},
    }
    share = {DISCRIMINANT: round(say[1] / sum(say), 2)} if (say := recipe.discriminant) else {}
    parts = _added_in_turn(plain, chosen, recipe.weights | share | classifier.weights)
    notes = notes_on(classifier, validation, parts)
    return Fitted(classifier, validation, notes, parts, steps, curve)


def _added_in_turn(
    plain: Sequence[Trial], chosen: Sequence[Trial], weights: Mapping[str, float]
) -> list[Metrics]:
    """The network comes last, so it is credited only with what the closed forms do not give."""
    found, off = [], dict(BASELINE)
    for name in [None, *weights] if plain else []:
        off.pop(name or "", None)
        trials = chosen if name == NETWORK else [trial.weighted(off) for trial in plain]
        own = validated(trials, trials[0].classifier.recipe.with_offset)
        scores = rounded(own.headline | {"seen_only": own.scores["seen_only"]})
        found.append({"part": name or "baseline", "weight": weights.get(name or "")} | scores)
    return found


def _train(
    prepared: Prepared, recipe: Recipe, settings: Settings, device: torch.device, steps: int
) -> tuple[Trained, Training]:
    space, unseen = prepared.space, prepared.space.counts == 0
    assert prepared.dummies
    dummies = prepared.dummies() if unseen.any() else space.fold.train.take(slice(0))
    means = class_means(dummies.features, dummies.labels, len(unseen))
    drifts = (means - space.centres) * means.any(axis=1, keepdims=True)
    vectors = np.where(unseen[:, None], unit(space.centres + drifts), space.prototypes.vectors)
    prototypes = replace(space.prototypes, vectors=vectors)
    training = train_network(space, dummies, prototypes, prepared.graph, settings, device, steps)
    kept = at_most(dummies, dummies_each(int(unseen.sum())) * (len(unseen) <= MOST_CLASSES))
    kept = replace(kept, features=kept.features - means[kept.labels])
    given = (training.network, space.geometry.projection, space.names, prepared.graph, kept, drifts)
    return Trained(*given, 1.0, recipe.calibration, None), training


def _headline(trials: Sequence[Trial], with_offset: bool = True) -> Metrics:
    return validated(trials, with_offset).headline if trials else UNMEASURED
