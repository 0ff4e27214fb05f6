"""How the scores move with the graph's cropping, the two loss weights and the dummies' number."""

from collections.abc import Sequence

from studies.results import Findings, run_study
from studies.runner import KEPT_ON, KEPT_ON_NOTE, NETWORK_ALONE, Changes, Runner


def study(runner: Runner) -> list[Findings]:
    if not runner.has_network():
        print("There are too few labels to train the network, so it has nothing to vary.")
        return []
    options, settings = runner.options, runner.settings
    sweeps: dict[str, tuple[float, Sequence[float]]] = {
        "graph.threshold": (settings.graph.threshold, options.thresholds),
        "lambda1": (settings.lambda1, options.lambdas),
        "lambda2": (settings.lambda2, options.lambdas),
        "dummies.count": (settings.dummies.count, options.dummies),
    }
    variants: dict[str, Changes] = {NETWORK_ALONE: KEPT_ON}
    for param, (_, values) in sweeps.items():
        variants |= {f"{param} = {value}": {**KEPT_ON, param: value} for value in values}
    present = ", ".join(f"{param} = {value}" for param, (value, _) in sweeps.items())
    note = f"The first row has {present}. {KEPT_ON_NOTE}"
    return [Findings("sensitivity", "Sensitivity", note, [runner.variants(runner.tgg, variants)])]


if __name__ == "__main__":
    run_study("sensitivity", study)
