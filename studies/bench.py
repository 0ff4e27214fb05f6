"""What every study shares: the data, the seeds, and runs that reuse whatever they do not change."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from stages import run
from tgg.api import pipeline
from tgg.base import layout
from tgg.base.devices import choose_device
from tgg.base.files import write_json
from tgg.base.params_file import read_yaml
from tgg.base.settings import Count, Few, Group, Settings, Weight, parse
from tgg.classifier.classifier import Classifier
from tgg.classifier.model_file import read_model
from tgg.evaluation.evaluation import inductive, project
from tgg.protocol.dataset import Rows
from tgg.protocol.folds import FOLDS
from tgg.protocol.scores import Metrics, rounded
from tgg.protocol.store import read_dataset, read_rows
from tgg.report.study_results import Comparison, StudyResult, data_stamp, params_stamp, result_path
from tgg.space.space import Space
from tgg.space.stored import read_record, read_spaces, read_words
from tgg.srg.evaluation import evaluate_srg
from tgg.srg.fitting import fit_srg
from tgg.synthesis.dummies import Synthesizer

PARAMS = Path("studies/params.yaml")
Changes = Mapping[str, Any]


class StudySettings(Group):
    seeds: Few = 3
    trials: Few = 10
    datasets: list[str] = []
    thresholds: list[Annotated[float, Field(ge=0, le=1)]] = [0.25, 0.5, 0.75, 1.0]
    lambdas: list[Weight] = [0.1, 2.0]
    dummies: list[Count] = [1, 10, 400]


class StudyParams(Group):
    studies: StudySettings = StudySettings()


def four(metrics: Metrics) -> Metrics:
    return rounded(
        {"zsl": metrics["zsl"]} | {k: metrics["gzsl"][k] for k in ("unseen", "seen", "hm")}
    )


class Bench:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options: StudySettings = parse(StudyParams, read_yaml(PARAMS), PARAMS).studies
        self.seeds = range(settings.seed, settings.seed + self.options.seeds)
        self.dataset = read_dataset(layout.DATASET)
        self.words = read_words(layout.WORDS)

    @cached_property
    def test(self) -> Rows:
        return read_rows(layout.TEST, self.dataset.names)

    def at(self, seed: int, changes: Changes | None = None) -> Settings:
        return self.settings.changed({**(changes or {}), "seed": seed})

    def output(self, seed: int, path: Path) -> Path:
        """Where an output of the main pipeline is kept for a seed."""
        return path if seed == self.settings.seed else layout.SEEDS / str(seed) / path.name

    def _kept(self, settings: Settings, *groups: str) -> bool:
        same = all(getattr(settings, group) == getattr(self.settings, group) for group in groups)
        return same and settings.seed in self.seeds

    def spaces(self, settings: Settings) -> dict[str, Space]:
        if self._kept(settings, "space"):
            return read_spaces(self.output(settings.seed, layout.SPACE))
        return pipeline.spaces_of(self.dataset, settings)

    def synthesizers(self, spaces: dict[str, Space], settings: Settings) -> dict[str, Synthesizer]:
        if self._kept(settings, "space", "synthesizer"):
            folder = self.output(settings.seed, layout.SYNTHESIZER)
            return {fold: read_record(folder / fold, Synthesizer) for fold in FOLDS}
        return pipeline.synthesizers_of(spaces, settings)

    def classifier(self, settings: Settings) -> Classifier:
        if self._kept(settings, *(name for name in Settings.model_fields if name != "seed")):
            folder = self.output(settings.seed, layout.TRAINED)
            return read_model(folder, choose_device(settings.device)).classifier
        spaces = self.spaces(settings)
        synthesizers = self.synthesizers(spaces, settings)
        return pipeline.fit_from(
            self.dataset, self.words, spaces, synthesizers, settings
        ).classifier

    def projected_test(self, spaces: dict[str, Space]) -> Rows:
        return replace(self.test, features=spaces["final"].geometry.projection(self.test.features))

    def tgg(self, settings: Settings) -> Metrics:
        classifier = self.classifier(settings)
        return four(inductive(classifier, project(classifier, self.test)).metrics)

    def srg(self, settings: Settings) -> Metrics:
        fitted = fit_srg(self.dataset, self.spaces(settings), self.words, settings)
        return four(evaluate_srg(fitted.model, self.test, []))

    def rows(
        self, score: Callable[[Settings], Metrics], variants: Mapping[str, Changes]
    ) -> dict[str, list[Metrics]]:
        """Each variant's scores, for every seed."""
        runs = {}
        for name, changes in variants.items():
            runs[name] = [score(self.at(seed, changes)) for seed in self.seeds]
            print(f"{name}: zsl {[own['zsl'] for own in runs[name]]}", flush=True)
        return runs


def run_study(name: str, study: Callable[[Bench], list[Comparison]]) -> None:
    def main(settings: Settings) -> None:
        result = StudyResult(
            data_stamp=data_stamp(),
            params_stamp=params_stamp(settings),
            comparisons=study(Bench(settings)),
        )
        write_json(result_path(name), result.model_dump())

    run(main)
