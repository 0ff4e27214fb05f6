"""The mean and spread over seeds, of the model and of what its metrics set beside it."""

from collections import defaultdict
from dataclasses import replace

from studies.bench import Bench, Runs, show
from studies.results import Findings, run_study
from tgg.evaluation.evaluation import evaluate, project


def study(bench: Bench) -> list[Findings]:
    runs: Runs = defaultdict(list)
    for seed in range(bench.settings.seed, bench.settings.seed + bench.options.trials):
        settings = bench.at(seed)
        outcome = bench.tgg(settings)
        c = bench.trained(settings).classifier
        metrics = evaluate(
            c, project(c, bench.test), settings.shots, settings.evaluate.draws, seed
        ).metrics
        shots = {f"{k}-shot": score for k, score in metrics["few_shot"].items()}
        runs[bench.label].append(replace(outcome, more=shots))
        show(bench.label, seed, runs[bench.label][-1])
    note = "The transductive row uses the unlabelled test rows together: another task."
    return [Findings("trials", "Trials", note, [runs])]


if __name__ == "__main__":
    run_study("trials", study)
