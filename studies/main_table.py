"""The TGG paper's main table: several data sets, each over several seeds."""

from collections.abc import Iterator

from studies.bench import Bench, Runs, Trained, by_method, exam_of, show
from studies.results import Findings, run_study
from tgg.core.data.dataset import Fetched
from tgg.core.data.summary import data_label
from tgg.heads.one.build import pipeline
from tgg.heads.one.evaluation import inductive
from tgg.project.studies.outcome import Outcome
from tgg.read.benchmarks.numberbatch import words_for
from tgg.read.sources.sources import load_dataset


def study(bench: Bench) -> list[Findings]:
    names = dict.fromkeys(bench.options.datasets or [bench.settings.dataset])
    note = "Each row names its own data. studies.datasets lists the data sets."
    return [Findings("main_table", "Main table", note, [_section(bench, name) for name in names])]


def _section(bench: Bench, name: str) -> Runs:
    if name.lower() == bench.settings.dataset.lower():
        info, runs = bench.dataset.info, by_method(bench.beside(bench.at(s)) for s in bench.seeds)
    else:
        fetched = load_dataset(bench.settings.changed({"dataset": name}))
        info, runs = fetched.dataset.info, by_method(_fitted(bench, fetched))
    return {f"{data_label(info)}: {method}": own for method, own in runs.items()}


def _fitted(bench: Bench, fetched: Fetched) -> Iterator[dict[str, Outcome]]:
    dataset, exam = fetched.dataset, exam_of(fetched.dataset, fetched.test)
    words = words_for(dataset.names, bench.settings)
    for settings in map(bench.at, bench.seeds):
        fitted = pipeline.fit(dataset, words, settings)
        result = inductive(fitted.classifier, fetched.test)
        outcomes = Trained(fitted.classifier, fitted.validation).outcomes(exam, result, bench.label)
        show(dataset.info.name, settings.seed, outcomes[bench.label])
        yield outcomes


if __name__ == "__main__":
    run_study("main_table", study)
