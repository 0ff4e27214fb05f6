"""The mean and spread over seeds, of the model and of what its metrics set beside it."""

from dataclasses import replace

from studies.results import Findings, run_study
from studies.runner import Runner, by_method, show
from tgg.heads.one.evaluation import evaluate
from tgg.project.studies.outcome import Outcome


def study(runner: Runner) -> list[Findings]:
    def trial(seed: int) -> dict[str, Outcome]:
        settings, truth, label = runner.at(seed), runner.truth, runner.label
        trained, draws = runner.trained(settings), settings.evaluate.draws
        result = evaluate(trained.classifier, runner.test, settings.shots, draws, seed)
        outcomes = trained.outcomes(truth, result, label)
        shots = {f"{k}-shot": score for k, score in result.metrics["few_shot"].items()}
        show(label, seed, outcomes[label])
        return outcomes | {label: replace(outcomes[label], more=shots)}

    first = runner.settings.seed
    runs = by_method(map(trial, range(first, first + runner.options.trials)))
    note = "The transductive row uses the unlabelled test rows together: another task."
    return [Findings("trials", "Trials", note, [runs], apart=list(runs)[-1:])]


if __name__ == "__main__":
    run_study("trials", study)
