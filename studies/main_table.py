"""The TGG paper's main table: several data sets, each over several seeds."""

from studies.bench import Bench, four, run_study
from tgg.api import pipeline
from tgg.evaluation.evaluation import inductive, project
from tgg.protocol.scores import Metrics, rounded
from tgg.protocol.summary import NEAREST_ANCHOR, OURS, data_label
from tgg.readers.numberbatch import words_for
from tgg.readers.sources import load_dataset
from tgg.report.study_results import Comparison


def study(bench: Bench) -> list[Comparison]:
    runs: dict[str, list[Metrics]] = {}
    for name in bench.options.datasets or [bench.settings.dataset]:
        is_selected = name.lower() == bench.settings.dataset.lower()
        dataset, test, words = bench.dataset, bench.test, bench.words
        if not is_selected:
            fetched = load_dataset(bench.settings.changed({"dataset": name}))
            dataset, test = fetched.dataset, fetched.test
            words = words_for(dataset.names, bench.settings)
        label = data_label(dataset.info)
        for settings in map(bench.at, bench.seeds):
            if is_selected:
                classifier = bench.classifier(settings)
            else:
                classifier = pipeline.fit(dataset, words, settings).classifier
            metrics = inductive(classifier, project(classifier, test)).metrics
            runs.setdefault(f"{label}: {OURS}", []).append(four(metrics))
            runs.setdefault(f"{label}: {NEAREST_ANCHOR}", []).append(rounded(metrics["baseline"]))
            print(f"{label}, seed {settings.seed}: {four(metrics)}", flush=True)
    note = "Each row names its own data. studies.datasets lists the data sets."
    return [
        Comparison(name="main_table", title="Main table", note=note, against_first=False, runs=runs)
    ]


if __name__ == "__main__":
    run_study("main_table", study)
