"""Accuracy against training rows a class, beside what users would fit in our place."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from studies.results import Findings, run_study
from studies.runner import Runner, Runs, show
from tgg.core.base.settings import Settings
from tgg.core.data.scores import Scorer
from tgg.core.data.summary import ENCODER
from tgg.heads.one.build import pipeline
from tgg.project.studies.baselines import encoder_alone
from tgg.project.studies.few_rows import Draw, best_classes, draw_rows, gda, logistic_regression
from tgg.project.studies.outcome import Outcome, TrueLabels

CURVE_NOTE = (
    "Accuracy among the classes that have training rows. Each seed draws the rows anew, from as "
    "many groups as it can; a class with fewer gives all that it has. Logistic regression and GDA "
    "(Wang et al., 2024) choose their settings on a fifth of the training groups, drawn last: "
    "labels that TGG does not get until they are drawn."
)


def study(runner: Runner) -> list[Findings]:
    dataset, seen = runner.dataset, runner.truth.seen
    test = runner.test.take(seen[runner.test.labels])
    if not len(test):
        print("No class has both training rows and test rows, so there is no curve to draw.")
        return []
    truth, allowed = TrueLabels(dataset.names, seen, test.ids, test.labels), np.flatnonzero(seen)
    sizes = np.bincount(dataset.train.labels)[allowed]
    # The last count takes every row, and is drawn at the mean.
    points = {count: float(count) for count in counts_for(runner, int(np.median(sizes)))}
    points[int(sizes.max())] = float(sizes.mean())
    runs: dict[int, Runs] = {count: defaultdict(list) for count in points}
    for settings in map(runner.at, runner.seeds):
        draw = draw_rows(dataset.train, settings.seed)
        for count in points:
            for name, scorer in _scorers(runner, settings, draw, count).items():
                guesses = best_classes(scorer, test.features, allowed)
                runs[count][name].append(Outcome(truth, np.full(len(test), -1), guesses))
                show(f"{name}, up to {count} a class", settings.seed, runs[count][name][-1])
    sections, lines = [], defaultdict(list)
    for count, rows in points.items():
        size = f"{count} a class" if rows == count else f"All rows, {rows:.0f} a class on average"
        sections.append({f"{size}: {name}": outcomes for name, outcomes in runs[count].items()})
        for name, outcomes in runs[count].items():
            lines[name].append(
                (rows, round(np.mean([o.scores()["accuracy"] for o in outcomes]), 4))
            )
    title = "Accuracy against rows a class"
    return [Findings("learning_curve", title, CURVE_NOTE, sections, lines=dict(lines))]


def counts_for(runner: Runner, usual: int) -> list[int]:
    """The powers of two, or of four, below a usual class's rows; and 0 where names alone work."""
    powers = [2**p for p in range(0, usual.bit_length(), 2 if runner.options.lean else 1)]
    return [0] * (runner.dataset.named is not None) + [count for count in powers if count < usual]


def _scorers(runner: Runner, settings: Settings, draw: Draw, count: int) -> dict[str, Scorer]:
    dataset, train = runner.dataset, draw.first(count)
    if len(train) == len(dataset.train):
        classifier = runner.trained(settings).classifier
    else:
        classifier = pipeline.fit(replace(dataset, train=train), runner.words, settings).classifier
    scorers: dict[str, Scorer] = {runner.label: classifier.scores}
    if dataset.named is not None:
        scorers[ENCODER] = encoder_alone(dataset.named)
    if count:
        draw, last = replace(draw, rows=dataset.plain.train), dataset.info.encoding.last_vectors
        regression = logistic_regression(draw, count, len(dataset.names))
        gaussian = gda(draw, count, len(dataset.names), dataset.named)
        scorers["Logistic regression"] = lambda rows: regression(last(rows))
        scorers["GDA"] = lambda rows: gaussian(last(rows))
    return scorers


if __name__ == "__main__":
    run_study("learning_curve", study)
