"""Other methods under the same rules: the user's own, and the usual baselines."""

from collections.abc import Callable
from functools import lru_cache

from studies.results import Findings, run_study
from studies.runner import Runner, by_method
from tgg.core.base.errors import warn
from tgg.core.base.settings import Settings
from tgg.core.base.user_code import UserCode
from tgg.core.data.folds import FINAL, Fold, make_folds
from tgg.core.data.summary import ENCODER
from tgg.paper.srg.fitting import can_fit_srg
from tgg.paper.synthesis.dummies import make_dummies
from tgg.project.studies import baselines
from tgg.project.studies.method_loading import load_method
from tgg.project.studies.outcome import Outcome
from tgg.project.studies.user_methods import tune_method


def study(runner: Runner) -> list[Findings]:
    descriptions = runner.dataset.descriptions

    @lru_cache(1)
    def folds(seed: int) -> dict[str, Fold]:
        return make_folds(runner.dataset.plain, seed)

    def users_method(method: UserCode) -> Callable[[Settings], Outcome]:
        return lambda s: runner.tested(tune_method(method, folds(s.seed), descriptions, s.seed))

    def eszsl(settings: Settings) -> Outcome:
        return runner.tested(baselines.eszsl(folds(settings.seed), descriptions))

    def softmax(settings: Settings) -> Outcome:
        spaces = runner.spaces(settings)
        dummies = {
            fold: make_dummies(synthesizer, spaces[fold], settings.dummies, settings.seed)
            for fold, synthesizer in runner.synthesizers(settings).items()
        }
        tuned = baselines.softmax_on_dummies({n: s.fold for n, s in spaces.items()}, dummies)
        return runner.tested(tuned, spaces[FINAL].geometry.projection(runner.test.features))

    methods: dict[str, Callable[[Settings], Outcome]] = {}
    if runner.has_network():
        methods["Softmax on the dummies"] = softmax
    if can_fit_srg(runner.dataset):
        methods |= {"SRG": runner.srg, "ESZSL": eszsl}
    names = runner.options.methods
    if names and not len(runner.dataset.train):
        warn("there are no training rows to fit studies.methods on, so they are left out.")
        names = []
    # Users' methods go first, so that an error in one is not waited for.
    users = runner.runs({name: users_method(load_method(name)) for name in names})
    ours = by_method(runner.with_baselines(runner.at(seed)) for seed in runner.seeds)
    others = runner.runs(methods)
    note = "Each is tuned on the same validation folds, its offset against seen classes included."
    note += f" {ENCODER} has no offset." if ENCODER in ours else ""
    return [Findings("baselines", "Baselines", note, [ours | users | others])]


if __name__ == "__main__":
    run_study("baselines", study)
