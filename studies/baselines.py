"""Other methods under the same rules."""

from studies.bench import Bench, four, run_study
from tgg.base.settings import Settings
from tgg.evaluation import baselines
from tgg.protocol.scores import Metrics
from tgg.protocol.summary import NEAREST_ANCHOR, OURS
from tgg.report.study_results import Comparison
from tgg.synthesis.dummies import make_dummies


def study(bench: Bench) -> list[Comparison]:
    def eszsl(settings: Settings) -> Metrics:
        return four(baselines.eszsl(bench.dataset, bench.test, settings.seed))

    def nearest_anchor(settings: Settings) -> Metrics:
        spaces = bench.spaces(settings)
        return four(baselines.nearest_anchor(spaces, bench.projected_test(spaces)))

    def softmax(settings: Settings) -> Metrics:
        spaces = bench.spaces(settings)
        dummies = {
            fold: make_dummies(synthesizer, spaces[fold], settings.dummies, settings.seed)
            for fold, synthesizer in bench.synthesizers(spaces, settings).items()
        }
        return four(baselines.softmax_on_dummies(spaces, dummies, bench.projected_test(spaces)))

    methods = {
        OURS: bench.tgg,
        NEAREST_ANCHOR: nearest_anchor,
        "Softmax on the dummies": softmax,
        "SRG": bench.srg,
        "ESZSL": eszsl,
    }
    runs = {name: bench.rows(score, {name: {}})[name] for name, score in methods.items()}
    note = "Each is tuned on validation, its offset against seen classes included."
    return [Comparison(name="baselines", title="Baselines", note=note, runs=runs)]


if __name__ == "__main__":
    run_study("baselines", study)
