"""Few-shot by teaching a trained model, and as the paper does it, with real rows in training."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from studies.results import Findings, run_study
from studies.runner import KEPT_ON, Runner, Runs, Trained, show
from tgg.core.base.devices import choose_device
from tgg.core.base.settings import Settings
from tgg.core.data.few_shot import draw_trials
from tgg.core.data.folds import FINAL
from tgg.core.data.rows import Rows, numbered_rows
from tgg.core.data.scores import rank
from tgg.core.space.prototypes import anchor_weight
from tgg.heads.one.build import pipeline
from tgg.heads.one.build.fitting import Prepared, fit_classifier
from tgg.heads.one.build.growth import taught
from tgg.paper.synthesis.dummies import make_dummies
from tgg.project.studies.outcome import Outcome, predicted

AS_THE_PAPER = "As the paper: real rows replace the dummies in training"
WITH_DUMMIES = "Real rows join the dummies in training"
FEW_SHOT_NOTE = (
    "One draw of supports for each seed, the same in every row, and never scored. zsl is among "
    "the few-shot classes; unseen, seen and hm are generalised few-shot, among all classes. The "
    "first row is taught the supports as by tgg add, and treats all classes as equally likely. The "
    "others train the network alone on them, and have an offset that is chosen for hm."
)


def study(runner: Runner) -> list[Findings]:
    runs: dict[int, Runs] = defaultdict(lambda: defaultdict(list))
    for settings in map(runner.at, runner.seeds):
        classifier = runner.trained(settings).classifier
        geometry = replace(
            runner.spaces(settings)[FINAL].geometry, trust=classifier.recipe.choice.trust
        )
        weights = {AS_THE_PAPER: 0.0, WITH_DUMMIES: geometry.radius * anchor_weight(geometry)}
        names = list(weights)[: 1 if runner.options.lean else 2] if runner.has_network() else []
        for shots in settings.shots:
            for supports, _ in draw_trials(runner.test, runner.truth.seen, shots, 1, settings.seed):
                grown = taught(classifier, None, supports)
                variants = {f"{runner.label}: taught the supports": Trained(grown, {})}
                for name in names:
                    variants[name] = _trained_with(runner, settings, supports, shots, weights[name])
                for name, variant in variants.items():
                    runs[shots][name].append(_outcome(runner, variant, supports))
                    show(f"{shots}-shot, {name}", settings.seed, runs[shots][name][-1])
    return [
        Findings(f"few_shot_{k}", f"Few-shot: {k} for each class", FEW_SHOT_NOTE, [by_method])
        for k, by_method in runs.items()
    ]


def _without(rows: Rows, supports: Rows) -> Rows:
    return rows.take(~np.isin(rows.groups, supports.groups))


def _outcome(runner: Runner, trained: Trained, supports: Rows) -> Outcome:
    rows, classifier = _without(runner.test, supports), trained.classifier
    truth = replace(runner.truth, ids=rows.ids, labels=rows.labels)
    seen_offsets = classifier.offsets(np.arange(len(truth.seen)))
    offsets = np.where(classifier.counts, seen_offsets, classifier.calibration.offset)
    ranking = rank(lambda block: classifier.scores(block) + offsets, rows.features, truth.seen)
    return predicted(truth, ranking, 0, trained.validation)


def _trained_with(
    runner: Runner, settings: Settings, supports: Rows, shots: int, weight: float
) -> Trained:
    """Train with real supports. Each validation fold gets its own, from its held-out rows."""
    spaces, synthesizers, folds = runner.spaces(settings), runner.synthesizers(settings), {}
    graphs = pipeline.graphs_of(runner.dataset, spaces, runner.words, settings)
    for name, space in spaces.items():
        fold, real = space.fold, space.fold.held.take(slice(0))
        if name == FINAL:
            real = replace(supports, features=space.geometry.projection(supports.features))
        for drawn, _ in draw_trials(fold.held, fold.seen, shots, 1, settings.seed):
            real, space = drawn, replace(space, fold=replace(fold, held=_without(fold.held, drawn)))
        dummies = make_dummies(synthesizers[name], space, settings.dummies, settings.seed)
        rows = _with_real_rows(dummies, real, weight)
        folds[name] = Prepared(space, graphs[name], partial(replace, rows))
    # These classes are no longer bare anchors, so episodes do not rehearse anchors' errors.
    settings = settings.changed({**KEPT_ON, "train.anchor_errors": False})
    fitted = fit_classifier(runner.dataset, folds, settings, choose_device(settings.device))
    return Trained(fitted.classifier, fitted.validation)


def _with_real_rows(dummies: Rows, supports: Rows, weight: float) -> Rows:
    """Repeat the supports until a class's dummies count as `weight` rows. At 0 they are dropped."""
    count = np.bincount(dummies.labels, minlength=1).max()
    repeats = max(1, round(count / weight)) if weight else 1
    repeated = supports.take(np.tile(np.arange(len(supports)), repeats))
    kept = dummies if weight else dummies.take(~np.isin(dummies.labels, supports.labels))
    rows = kept.joined(repeated)
    return numbered_rows(rows.labels, rows.features).take(np.argsort(rows.labels, kind="stable"))


if __name__ == "__main__":
    run_study("few_shot", study)
