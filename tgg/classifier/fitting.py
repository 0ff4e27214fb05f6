"""Fitting a classifier: every part is tried on the validation folds, and kept only if it wins."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import torch

from tgg.base.settings import Settings
from tgg.classifier import assembly, single_rows
from tgg.classifier.calibration import Trial, calibrate, validation_loss
from tgg.classifier.classifier import Classifier
from tgg.classifier.knowledge import Calibration, Parts
from tgg.classifier.notes import notes_on, untuned_notes
from tgg.classifier.workshop import BASELINE, Prepared, Workshop
from tgg.network.training import CHECKED_ROWS, Curve, fitted_to
from tgg.protocol.folds import FINAL, thin
from tgg.protocol.scores import Metrics, Scorer
from tgg.protocol.tuning import CLEAR_GAIN, UNMEASURED, Validated, choose, tune

NETWORK = Parts(network=True)


@dataclass(frozen=True)
class Fitted:
    """`notes` say what was switched off, and what could not be tuned or measured."""

    classifier: Classifier
    validation: Metrics
    notes: list[str]
    steps: int = 0
    curve: Curve = field(default_factory=list)


class Judge:
    """Scores each fold's held rows once for each choice, however often it is asked.

    In `folds`, a held row's only feature is therefore its position.
    """

    def __init__(self, shops: Mapping[str, Workshop], seed: int) -> None:
        self.shops, self.held, self.folds = shops, {}, {}
        self.scored: dict[tuple[str, Parts], Trial] = {}
        for name, shop in shops.items():
            fold = shop.prepared.space.raw
            held = fold.held.take(thin(fold.held.labels, CHECKED_ROWS, np.random.default_rng(seed)))
            self.held[name] = held
            self.folds[name] = replace(fold, held=replace(held, features=np.arange(len(held))))

    def trial(self, name: str, parts: Parts) -> Trial:
        if (name, parts) not in self.scored:
            classifier, held = self.shops[name].classifier(parts), self.held[name]
            self.scored[name, parts] = Trial(classifier, held, classifier.scores(held.features))
        return self.scored[name, parts]

    def scorer(self, name: str, parts: Parts) -> Scorer:
        if name == FINAL:
            return self.shops[name].classifier(parts)
        return self.trial(name, parts).scores.__getitem__

    def trials(self, parts: Parts) -> list[Trial]:
        return [self.trial(name, parts) for name in self.folds if name != FINAL]


def fit_classifier(
    folds: Mapping[str, Prepared], settings: Settings, device: torch.device
) -> Fitted:
    """Make every choice on the validation folds, then fit again on all training rows."""
    final = folds[FINAL].space
    settings = fitted_to(settings, final.fold.seen)
    options = settings.train
    trials = {
        name: Workshop(prepared, settings, device, lambda: options.steps)
        for name, prepared in folds.items()
        if name != FINAL
    }

    def steps() -> int:
        return round(np.mean([shop.trained.steps for shop in trials.values()]))

    last = Workshop(folds[FINAL], settings, device, steps)
    with_rows = options.rows and len(final.names) <= single_rows.MOST_CLASSES
    if not trials:
        return Fitted(last.baseline, _validation({}, BASELINE), untuned_notes(final.counts))

    judge, first = Judge(trials | {FINAL: last}, settings.seed), next(iter(trials.values()))
    zero_shot = not first.prepared.space.fold.seen.all()
    margin = CLEAR_GAIN if options.switch_off else -1e3
    # Along one component every row has the same direction or the opposite, so nothing can move.
    learnable = zero_shot and first.prepared.graph and final.sums.shape[1] > 1
    starts = [BASELINE, NETWORK] if learnable else [BASELINE]
    start, tried = choose(judge.folds, judge.scorer, starts, lambda parts: margin * parts.network)
    pairs = product([False, True][: 1 + with_rows], repeat=2)
    choices = [replace(start, softmax=softmax, kernel=kernel) for softmax, kernel in pairs]
    tuned = tune(judge.folds, judge.scorer, choices, lambda p: CLEAR_GAIN * (p.softmax + p.kernel))
    parts, tried = tuned.choice, tried | tuned.tried

    calibration = last.baseline.known.calibration
    if zero_shot:
        calibration = replace(
            calibration, offset=tuned.offset, baseline_offset=tried[BASELINE].offset
        )
    calibration = calibrate(judge.trials(parts), calibration, settings.seed)
    if not options.offset:
        calibration = replace(calibration, offset=0.0, even_offset=0.0)
    assert isinstance(tuned.scorer, Classifier)
    classifier = _finished(tuned.scorer, parts, len(final.fold.train), calibration)
    validation = _validation(tried, parts)
    notes = notes_on(tried, parts, zero_shot, calibration.transductive)
    if NETWORK not in tried:
        return Fitted(classifier, validation, notes)
    validation["network"]["loss"] = validation_loss(judge.trials(NETWORK))
    return Fitted(classifier, validation, notes, steps(), first.trained.curve)


def _finished(
    classifier: Classifier, parts: Parts, rows: int, calibration: Calibration
) -> Classifier:
    assert classifier.recipe
    recipe = classifier.recipe.model_copy(update={"parts": parts, "tuned_rows": rows})
    return assembly.with_known(classifier, recipe=recipe, calibration=calibration)


def _validation(tried: Mapping[Parts, Validated], chosen: Parts) -> Metrics:
    def of(parts: Parts) -> Metrics:
        return tried[parts].headline if parts in tried else UNMEASURED

    among_seen = tried[chosen].scores["seen_only"] if tried else np.nan
    more = {"baseline": of(BASELINE), "network": of(NETWORK) | {"loss": np.nan}}
    return of(chosen) | {"seen_only": among_seen} | more
