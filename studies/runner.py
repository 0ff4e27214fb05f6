"""What every study shares: the data, the seeds, and runs that reuse whatever they do not change."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import read_study_settings
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Metrics, rank
from tgg.core.data.store import read_dataset, read_rows
from tgg.core.data.summary import ENCODER, NEAREST_ANCHOR
from tgg.core.data.tuning import Tuned
from tgg.core.space.space import Space
from tgg.core.space.stored import read_record, read_spaces, read_words
from tgg.core.writing.files import read_json
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.build import pipeline
from tgg.heads.one.evaluation import Evaluation, inductive
from tgg.heads.storage.model_file import read_model
from tgg.paper.srg.fitting import fit_srg
from tgg.paper.synthesis.dummies import Synthesizer, training_folds
from tgg.project.studies.outcome import Outcome, TrueLabels, predicted
from tgg.project.studies.study_results import tgg_label

Changes = Mapping[str, Any]
Runs = dict[str, list[Outcome]]
# The network whatever validation says of it, and without the closed-form parts that would mask it.
NETWORK_ALONE = "The network alone"
KEPT_ON: Changes = {"train.switch_off": False, "train.rows": False}
KEPT_ON_NOTE = (
    f'"{NETWORK_ALONE}", and the rows under it, keep the network on whatever validation says, '
    "without the softmax and the kernel regression on single rows."
)


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    validation: Metrics

    def outcomes(self, truth: TrueLabels, result: Evaluation, label: str) -> dict[str, Outcome]:
        """The model's outcome, and those of its baselines and its transductive step, by name."""
        names = {"baseline": NEAREST_ANCHOR, "encoder": ENCODER}
        names["transductive"] = f"{label}, transductive"
        return {label: predicted(truth, result.ranking, result.offset, self.validation)} | {
            names[key]: Outcome(truth, *guesses, self.validation.get(key, {}))
            for key, guesses in result.guesses.items()
        }


def true_labels(dataset: Dataset, test: Rows) -> TrueLabels:
    if not len(test):
        raise TggError(
            f"data set {dataset.info.name}: it has no test rows, so the studies have nothing to "
            "score. Mark some rows as test in a split column."
        )
    return TrueLabels(dataset.names, dataset.seen, test.ids, test.labels)


class Runner:
    """Fits and tests methods on the project's data, reusing the outputs that still apply."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options = read_study_settings()
        self.seeds = range(settings.seed, settings.seed + self.options.seeds)
        self.dataset = read_dataset(layout.DATASET)
        if self.dataset.info.encoding.several:
            raise TggError("the studies do not apply to several labels a row. Use plain tgg run.")
        self.words = read_words(layout.WORDS)
        self.label = tgg_label(settings)
        self._outcomes: dict[str, dict[str, Outcome]] = {}
        self._recent: dict[str, tuple[str, Any]] = {}

    @cached_property
    def test(self) -> Rows:
        return read_rows(layout.TEST, self.dataset.names)

    @cached_property
    def truth(self) -> TrueLabels:
        return true_labels(self.dataset, self.test)

    def at(self, seed: int, changes: Changes | None = None) -> Settings:
        return self.settings.changed({**(changes or {}), "seed": seed})

    def output(self, seed: int, path: Path) -> Path:
        """Where an output of the main pipeline is kept for a seed."""
        return path if seed == self.settings.seed else layout.SEEDS / str(seed) / path.name

    def _kept(self, settings: Settings, *groups: str) -> bool:
        """Whether a stage has already written the output that depends on these groups."""
        same = all(getattr(settings, group) == getattr(self.settings, group) for group in groups)
        return same and settings.seed in self.seeds

    def _reused(self, settings: Settings, groups: tuple[str, ...], make: Callable[[], Any]) -> Any:
        """Cache `make` by the seed and these groups of params. Only the latest fits in memory."""
        key = settings.model_dump_json(include={"seed", *groups})
        if self._recent.get(groups[-1], [None])[0] != key:
            self._recent[groups[-1]] = key, make()
        return self._recent[groups[-1]][1]

    def spaces(self, settings: Settings) -> dict[str, Space]:
        def make() -> dict[str, Space]:
            if self._kept(settings, "space"):
                return read_spaces(self.output(settings.seed, layout.SPACE), self.dataset)
            return pipeline.spaces_of(self.dataset, settings)

        return self._reused(settings, ("space",), make)

    def synthesizers(self, settings: Settings) -> dict[str, Synthesizer]:
        def make() -> dict[str, Synthesizer]:
            if self._kept(settings, "space", "synthesizer"):
                files = sorted(self.output(settings.seed, layout.SYNTHESIZER).glob("*.safetensors"))
                return {file.stem: read_record(file, Synthesizer) for file in files}
            return pipeline.synthesizers_of(self.spaces(settings), settings)

        return self._reused(settings, ("space", "synthesizer"), make)

    def trained(self, settings: Settings) -> Trained:
        if self._kept(settings, *(name for name in Settings.model_fields if name != "seed")):
            folder = self.output(settings.seed, layout.TRAINED)
            validation = read_json(self.output(settings.seed, layout.VALIDATION))
            return Trained(read_model(folder, settings.device), validation["scores"])
        spaces, synthesizers = self.spaces(settings), self.synthesizers(settings)
        fitted = pipeline.fit_from(self.dataset, self.words, spaces, synthesizers, settings)
        return Trained(fitted.classifier, fitted.validation)

    def with_baselines(self, settings: Settings) -> dict[str, Outcome]:
        """TGG, its baseline, and the encoder alone where there is one."""
        if (key := settings.model_dump_json()) not in self._outcomes:
            trained = self.trained(settings)
            result = inductive(trained.classifier, self.test)
            self._outcomes[key] = trained.outcomes(self.truth, result, self.label)
        return self._outcomes[key]

    def tgg(self, settings: Settings) -> Outcome:
        return self.with_baselines(settings)[self.label]

    def srg(self, settings: Settings) -> Outcome:
        fitted = fit_srg(self.dataset, self.spaces(settings), self.words, settings)
        ranking = rank(fitted.model.scores, self.test.features, self.truth.seen)
        return predicted(self.truth, ranking, fitted.model.offset, fitted.validation)

    def tested(self, tuned: Tuned, features: Array | None = None) -> Outcome:
        """A tuned method's outcome. Give `features` if it needs the test rows in another space."""
        features = self.dataset.without_inner(self.test).features if features is None else features
        ranking = rank(tuned.scorer, features, self.truth.seen)
        validation = tuned.tried[tuned.choice].scores | tuned.validation if tuned.tried else {}
        return predicted(self.truth, ranking, tuned.offset, validation)

    def has_network(self) -> bool:
        """Whether there are enough labels to validate a network. If not, none is trained."""
        return bool(training_folds(self.spaces(self.settings)))

    def runs(self, methods: Mapping[str, Callable[[Settings], Outcome]]) -> Runs:
        """Each method's outcome for every seed."""
        runs: Runs = {name: [] for name in methods}
        for settings in map(self.at, self.seeds):
            for name, method in methods.items():
                runs[name].append(method(settings))
                show(name, settings.seed, runs[name][-1])
        return runs

    def variants(
        self, method: Callable[[Settings], Outcome], variants: Mapping[str, Changes]
    ) -> Runs:
        def changed(changes: Changes) -> Callable[[Settings], Outcome]:
            return lambda settings: method(settings.changed(changes))

        return self.runs({name: changed(changes) for name, changes in variants.items()})


def by_method(seeds: Iterable[Mapping[str, Outcome]]) -> Runs:
    runs: Runs = {}
    for outcomes in seeds:
        for name, outcome in outcomes.items():
            runs.setdefault(name, []).append(outcome)
    return runs


def show(name: str, seed: int, outcome: Outcome) -> None:
    scores = (f"{key} {value:.1f}" for key, value in outcome.scores().items())
    print(f"{name}, seed {seed}: {', '.join(scores)}", flush=True)
