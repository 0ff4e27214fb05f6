"""How the scores move with the graph's cropping, the two loss weights and the dummies' number."""

from collections.abc import Sequence

from studies.bench import Bench, Changes
from studies.results import Findings, run_study


def study(bench: Bench) -> list[Findings]:
    options, settings = bench.options, bench.settings
    sweeps: dict[str, tuple[float, Sequence[float]]] = {
        "graph.threshold": (settings.graph.threshold, options.thresholds),
        "lambda1": (settings.lambda1, options.lambdas),
        "lambda2": (settings.lambda2, options.lambdas),
        "dummies.count": (settings.dummies.count, options.dummies),
    }
    variants: dict[str, Changes] = {bench.label: {}}
    for param, (_, values) in sweeps.items():
        variants |= {f"{param} = {value}": {param: value} for value in values}
    present = ", ".join(f"{param} = {value}" for param, (value, _) in sweeps.items())
    note = f"The first row has {present}."
    return [Findings("sensitivity", "Sensitivity", note, [bench.variants(bench.tgg, variants)])]


if __name__ == "__main__":
    run_study("sensitivity", study)
