"""A first fit: `choose` a recipe, train the network and keep it if it wins, and `build`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from tgg.core.base.settings import Settings
from tgg.core.base.vectors import class_means, unit
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FINAL
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Metrics, rounded
from tgg.core.data.tuning import NO_VALIDATION_SCORES
from tgg.core.evidence.evidence import evidence_of
from tgg.core.space.space import Space
from tgg.heads.classifier.classifier import Fitted, NetworkRun
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import (
    MOST_CLASSES_FOR_ROW_TERMS,
    NETWORK,
    at_most,
    dummies_each,
)
from tgg.heads.classifier.terms.catalogue import OPINIONS, OPTIONAL
from tgg.heads.classifier.trained import Trained
from tgg.heads.one.build.building import build
from tgg.heads.one.build.calibration import calibrate, with_transduction
from tgg.heads.one.build.choosing import Choices, choose, choose_weights
from tgg.heads.one.build.held_out import BASELINE, NETWORK_ALONE, Trial, scored_rows, validated
from tgg.heads.one.build.log_loss import minimise_loss
from tgg.heads.one.build.notes import notes_on
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.network.training import Training, scaled_to_classes, train_network


@dataclass(frozen=True)
class Prepared:
    """One fold, as the stages before `train` leave it. Only a network needs `graph` and `dummies`.

    The dummies are a function, so that a fit which needs none trains no generator.
    """

    space: Space
    graph: Neighbours
    dummies: Callable[[], Rows] | None


@dataclass(frozen=True)
class _NetworkTrial:
    """The validation folds with a network. `trained` is one trained on all the rows.

    It has weight 0 if it lost, and is then there only if it was asked for.
    """

    trials: Sequence[Trial] = ()
    trained: Trained | None = None
    steps: int = 0
    curve: list[Any] = field(default_factory=list)
    losses: Metrics = field(default_factory=dict)


def fit_classifier(
    dataset: Dataset,
    prepared: Mapping[str, Prepared],
    settings: Settings,
    device: torch.device,
    keep_loser: bool = False,
) -> Fitted:
    """Make every choice on the validation folds, then build on all training rows.

    With `keep_loser`, a network that loses is trained on all rows too, so that it can be scored.
    """
    final, options = prepared[FINAL], settings.train
    settings, evidence = (
        scaled_to_classes(settings, dataset.seen),
        evidence_of(replace(dataset, pile=None)),
    )
    evidence = evidence.keeping(dataset.train).noting(dataset.train, dataset.info.origin)
    evidence = evidence.with_pile(dataset.pile or evidence.pile).without_lone_words()
    wanted = Recipe(
        seed=settings.seed,
        space=settings.space,
        offered=OPTIONAL
        if options.rows and len(dataset.names) <= MOST_CLASSES_FOR_ROW_TERMS
        else (),
        with_offset=options.offset,
        choice=final.space.choice,
    )
    choices = choose(evidence, wanted, {name: fold.space for name, fold in prepared.items()})
    plain, network = choices.trials, _NetworkTrial()
    # Along one component every row has the same direction or the opposite, so nothing can move.
    if plain and final.dummies and final.space.sums.shape[1] > 1:
        network = _try_network(choices, prepared, settings, device, keep_loser)
    recipe, chosen = choices.draft, plain
    projection, loser, trained = final.space.geometry.projection, None, network.trained
    if trained and not trained.weight:
        bare = recipe.but(weights={}, with_pile=False, **dict.fromkeys(OPINIONS))
        loser, trained = build(evidence, bare, replace(trained, weight=1), projection), None
    if trained:
        chosen = [trial.weighted({NETWORK: trained.weight}) for trial in network.trials]
    else:
        recipe = choices.recipe
    classifier = build(evidence, recipe, trained, projection)

    alone = [trial.weighted(NETWORK_ALONE) for trial in network.trials]
    validation = _headline(chosen, options.offset) | {
        "seen_only": validated(chosen).scores["seen_only"] if chosen else np.nan,
        "baseline": _headline([trial.weighted(BASELINE) for trial in plain]),
        "network": _headline(alone, options.offset)
        | {"loss": minimise_loss([scored_rows(alone)]).loss if alone else np.nan},
    }
    share = {name: round(recipe.share_of(name), 2) for name in OPINIONS if recipe.share_of(name)}
    parts = _added_in_turn(plain, chosen, recipe.weights | share | classifier.weights)
    notes = notes_on(classifier, validation, parts)
    offset = validated(alone, options.offset).offset if alone else 0.0
    run = NetworkRun(network.steps, network.curve, network.losses, offset, loser)
    return Fitted(classifier, validation, notes, parts, run)


def _try_network(
    choices: Choices,
    prepared: Mapping[str, Prepared],
    settings: Settings,
    device: torch.device,
    keep_loser: bool,
) -> _NetworkTrial:
    """Train a network on each validation fold, and one on all the rows if those earn a weight."""
    recipe, options = choices.draft, settings.train
    folds = (fold for name, fold in prepared.items() if name != FINAL)
    runs = [_train(fold, recipe, settings, device, options.steps) for fold in folds]
    pairs = zip(choices.trials, runs, strict=True)
    trials = [trial.built_with(recipe.but(with_pile=False), run) for trial, (run, _) in pairs]
    steps, trained = round(np.mean([run.steps for _, run in runs])), None
    linear = [trial.weighted(dict.fromkeys(OPINIONS, 0)) for trial in trials]
    weights = choose_weights(linear, [NETWORK]) if options.switch_off else {NETWORK: 1}
    if weights[NETWORK]:
        weighted = [trial.weighted(weights) for trial in trials]
        trained = replace(
            _train(prepared[FINAL], recipe, settings, device, steps)[0],
            weight=weights[NETWORK],
            calibration=with_transduction(weighted, calibrate(weighted, recipe)),
            reference=calibrate(choices.trials, recipe),
        )
    elif keep_loser:
        trained = replace(_train(prepared[FINAL], recipe, settings, device, steps)[0], weight=0)
    losses = {name: np.mean([run.losses[name] for _, run in runs]) for name in runs[0][1].losses}
    return _NetworkTrial(trials, trained, steps, runs[0][1].curve, losses)


def _added_in_turn(
    plain: Sequence[Trial], chosen: Sequence[Trial], weights: Mapping[str, float]
) -> list[Metrics]:
    """The validation scores as each part joins the baseline. The network comes last, so it is
    credited only with what the closed forms do not give.
    """
    found, off = [], dict(BASELINE)
    for name in [None, *weights] if plain else []:
        off.pop(name or "", None)
        trials = chosen if name == NETWORK else [trial.weighted(off) for trial in plain]
        result = validated(trials, trials[0].classifier.recipe.with_offset)
        scores = rounded(result.headline | {"seen_only": result.scores["seen_only"]})
        found.append({"part": name or "baseline", "weight": weights.get(name or "")} | scores)
    return found


def _train(
    prepared: Prepared, recipe: Recipe, settings: Settings, device: torch.device, steps: int
) -> tuple[Trained, Training]:
    """Train a network on one fold, and keep with it what later builds need."""
    space, unseen = prepared.space, prepared.space.counts == 0
    assert prepared.dummies
    dummies = prepared.dummies() if unseen.any() else space.fold.train.take(slice(0))
    means = class_means(dummies.features, dummies.labels, len(unseen))
    drifts = (means - space.centres) * means.any(axis=1, keepdims=True)
    vectors = np.where(unseen[:, None], unit(space.centres + drifts), space.prototypes.vectors)
    prototypes = replace(space.prototypes, vectors=vectors)
    training = train_network(space, dummies, prototypes, prepared.graph, settings, device, steps)
    kept = at_most(
        dummies, dummies_each(int(unseen.sum())) * (len(unseen) <= MOST_CLASSES_FOR_ROW_TERMS)
    )
    kept = replace(kept, features=kept.features - means[kept.labels])
    given = (training.network, space.geometry.projection, space.names, prepared.graph, kept, drifts)
    return Trained(*given, 1.0, recipe.calibration, None), training


def _headline(trials: Sequence[Trial], with_offset: bool = True) -> Metrics:
    return validated(trials, with_offset).headline if trials else NO_VALIDATION_SCORES
