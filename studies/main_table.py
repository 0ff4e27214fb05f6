"""The TGG paper's main table: several data sets, each over several seeds."""

from collections import defaultdict

from studies.bench import Bench, Runs, exam_of, show
from studies.results import Findings, run_study
from tgg.api import pipeline
from tgg.evaluation.evaluation import inductive, project
from tgg.evaluation.outcome import predicted
from tgg.protocol.summary import data_label
from tgg.readers.numberbatch import words_for
from tgg.readers.sources import load_dataset


def study(bench: Bench) -> list[Findings]:
    sections = []
    for name in bench.options.datasets or [bench.settings.dataset]:
        is_selected = name.lower() == bench.settings.dataset.lower()
        dataset, test, words = bench.dataset, bench.test, bench.words
        if not is_selected:
            fetched = load_dataset(bench.settings.changed({"dataset": name}))
            dataset, test = fetched.dataset, fetched.test
            words = words_for(dataset.names, bench.settings)
        label, exam = data_label(dataset.info), exam_of(dataset, test)
        runs: Runs = defaultdict(list)
        for settings in map(bench.at, bench.seeds):
            c = (
                bench.trained(settings) if is_selected else pipeline.fit(dataset, words, settings)
            ).classifier
            outcome = predicted(
                exam, inductive(c, project(c, test)).ranking, c.known.calibration.offset, {}
            )
            runs[f"{label}: {bench.label}"].append(outcome)
            show(label, settings.seed, outcome)
        sections.append(runs)
    note = "Each row names its own data. studies.datasets lists the data sets."
    return [Findings("main_table", "Main table", note, sections)]


if __name__ == "__main__":
    run_study("main_table", study)
