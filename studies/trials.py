"""The default's mean and spread over seeds."""

from studies.bench import Bench, four, run_study
from tgg.evaluation.evaluation import evaluate, project
from tgg.protocol.scores import rounded
from tgg.protocol.summary import NEAREST_ANCHOR, OURS
from tgg.report.study_results import Comparison


def study(bench: Bench) -> list[Comparison]:
    ours, anchor, transductive = [], [], []
    for seed in range(bench.settings.seed, bench.settings.seed + bench.options.trials):
        settings = bench.at(seed)
        classifier = bench.classifier(settings)
        test = project(classifier, bench.test)
        metrics = evaluate(classifier, test, settings.shots, settings.evaluate.draws, seed).metrics
        shots = {f"{k}-shot": score for k, score in metrics["few_shot"].items()}
        ours.append(four(metrics) | rounded(shots))
        anchor.append(rounded(metrics["baseline"]))
        transductive.append(rounded(metrics["transductive"]))
        print(f"Seed {seed}: {ours[-1]}", flush=True)
    return [
        Comparison(
            name="trials",
            title="Trials",
            note="The transductive row uses the unlabelled test rows together: another task.",
            runs={OURS: ours, NEAREST_ANCHOR: anchor, f"{OURS}, transductive": transductive},
        )
    ]


if __name__ == "__main__":
    run_study("trials", study)
