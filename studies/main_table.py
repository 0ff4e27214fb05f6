"""The TGG paper's main table: several data sets, each over several seeds."""

from collections.abc import Iterator

from studies.results import Findings, run_study
from studies.runner import Runner, Runs, Trained, by_method, show, true_labels
from tgg.core.data.dataset import Fetched
from tgg.core.data.summary import data_label
from tgg.heads.one.build import pipeline
from tgg.heads.one.evaluation import inductive
from tgg.project.studies.outcome import Outcome
from tgg.read.benchmarks.numberbatch import words_for
from tgg.read.sources.sources import load_dataset


def study(runner: Runner) -> list[Findings]:
    names = dict.fromkeys(runner.options.datasets or [runner.settings.dataset])
    note = "Each row names its own data. studies.datasets lists the data sets."
    return [Findings("main_table", "Main table", note, [_section(runner, name) for name in names])]


def _section(runner: Runner, name: str) -> Runs:
    if name.lower() == runner.settings.dataset.lower():
        info, runs = (
            runner.dataset.info,
            by_method(runner.with_baselines(runner.at(s)) for s in runner.seeds),
        )
    else:
        fetched = load_dataset(runner.settings.changed({"dataset": name}))
        info, runs = fetched.dataset.info, by_method(_fitted(runner, fetched))
    return {f"{data_label(info)}: {method}": outcomes for method, outcomes in runs.items()}


def _fitted(runner: Runner, fetched: Fetched) -> Iterator[dict[str, Outcome]]:
    dataset, truth = fetched.dataset, true_labels(fetched.dataset, fetched.test)
    words = words_for(dataset.names, runner.settings)
    for settings in map(runner.at, runner.seeds):
        fitted = pipeline.fit(dataset, words, settings)
        result = inductive(fitted.classifier, fetched.test)
        outcomes = Trained(fitted.classifier, fitted.validation).outcomes(
            truth, result, runner.label
        )
        show(dataset.info.name, settings.seed, outcomes[runner.label])
        yield outcomes


if __name__ == "__main__":
    run_study("main_table", study)
