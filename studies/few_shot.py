"""Few-shot by our swap of supports, and as the paper does it, with the real rows in training."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from studies.bench import Bench, Runs
from studies.results import Findings, run_study
from tgg.api import pipeline
from tgg.base.devices import choose_device
from tgg.base.settings import Settings
from tgg.classifier.classifier import Classifier, Prepared, fit_classifier
from tgg.evaluation.outcome import Outcome, predicted
from tgg.protocol.dataset import Rows
from tgg.protocol.few_shot import draw_trials
from tgg.protocol.scores import rank

PAPER = "As the paper: real rows replace the dummies in training"
BOTH = "Real rows join the dummies in training"


def study(bench: Bench) -> list[Findings]:
    runs: dict[int, Runs] = defaultdict(lambda: defaultdict(list))
    for settings in map(bench.at, bench.seeds):
        spaces = bench.spaces(settings)
        graphs = pipeline.graphs_of(bench.dataset, spaces, bench.words, settings)
        folds = pipeline.prepare(spaces, bench.synthesizers(settings), graphs, settings)
        classifier, test = (
            bench.trained(settings).classifier,
            replace(bench.test, features=spaces["final"].geometry.projection(bench.test.features)),
        )
        seen, weight = spaces["final"].fold.seen, classifier.known.calibration.anchor_weight
        for shots in settings.shots:
            for supports, _ in draw_trials(test, seen, shots, 1, settings.seed):
                variants = {
                    f"{bench.label}: supports swapped in": classifier.with_supports(supports),
                    PAPER: _trained_with(folds, supports, shots, 0, settings),
                    BOTH: _trained_with(folds, supports, shots, weight, settings),
                }
                for name, variant in variants.items():
                    runs[shots][name].append(_score(variant, _without(test, supports), bench))
                print(f"Seed {settings.seed}: {shots}-shot done", flush=True)
    note = (
        "One draw of supports for each seed, the same in every row, and never scored. zsl is among "
        "the few-shot classes; unseen, seen and hm are generalised few-shot, among all classes."
    )
    return [
        Findings(f"few_shot_{k}", f"Few-shot: {k} for each class", note, [own])
        for k, own in runs.items()
    ]


def _without(rows: Rows, supports: Rows) -> Rows:
    taken = set(supports.ids.tolist())
    return rows.take(np.array([key not in taken for key in rows.ids.tolist()]))


def _score(classifier: Classifier, rows: Rows, bench: Bench) -> Outcome:
    exam = replace(bench.exam, ids=rows.ids, labels=rows.labels)
    return predicted(exam, rank(classifier.logits, rows.features, exam.seen), 0, {})


def _trained_with(
    folds: dict[str, Prepared], supports: Rows, shots: int, weight: float, settings: Settings
) -> Classifier:
    """Train with real supports. The validation fold gets its own, from its held-out rows."""
    trial = folds["validation"]
    fold = trial.space.fold
    for own, _ in draw_trials(fold.held, fold.seen, shots, 1, settings.seed):
        space = replace(trial.space, fold=replace(fold, held=_without(fold.held, own)))
        trial = _with_real_rows(replace(trial, space=space), own, weight)
    folds = {"validation": trial, "final": _with_real_rows(folds["final"], supports, weight)}
    # These classes are no longer bare anchors, so episodes do not rehearse anchors' errors.
    settings = settings.changed({"train.anchor_errors": False})
    return fit_classifier(folds, settings, choose_device(settings.device)).classifier


def _with_real_rows(prepared: Prepared, supports: Rows, weight: float) -> Prepared:
    """Repeat the supports until a class's dummies count as `weight` rows. At 0 they are dropped."""
    dummies = prepared.dummies
    has_supports = np.isin(dummies.labels, supports.labels)
    count = np.bincount(dummies.labels).max()
    repeats = max(1, round(count / weight)) if weight else 1
    repeated = supports.take(np.tile(np.arange(len(supports)), repeats))
    kept = dummies if weight else dummies.take(~has_supports)
    return replace(prepared, dummies=kept.joined(repeated))


if __name__ == "__main__":
    run_study("few_shot", study)
