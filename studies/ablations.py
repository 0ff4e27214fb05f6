"""TGG without each of its parts, with each of our departures undone, and SRG's regularisations."""

from studies.results import Findings, run_study
from studies.runner import KEPT_ON, KEPT_ON_NOTE, NETWORK_ALONE, Changes, Runner, Runs
from tgg.paper.srg.fitting import can_fit_srg

Variants = dict[str, Changes]

PARTS: Variants = {
    "Without aggregation": {"train.aggregation": False},
    "Without attention": {"train.class_attention": False, "train.instance_attention": False},
    "Without GCNs": {"train.gcn": False},
    "Without the graph kernel": {"lambda2": 0},
    "Without dual propagation": {"lambda1": 0},
    "Without single rows as nodes": {"train.shots": 0},
    "Without the learned relation kernel": {"train.relation_kernel": False},
    "Without dummies in the episodes": {"train.dummies": False},
    "Without training": {"train.steps": 0},
}
# A network that starts from nothing needs the paper's size and pace, and longer, for a fair trial.
FROM_NOTHING = {"train.learning_rate": 0.001, "train.steps": 100, "train.check_every": 50}
FROM_NOTHING |= {"train.ways": 20, "train.shots": 5, "train.queries": 100}
MODEL_DEPARTURES: Variants = {
    "No softmax or kernel on single rows": {"train.rows": False},
    "Dummies not centred": {"dummies.centre": False},
    "No offset": {"train.offset": False},
    "No whitening": {"space.whiten": False},
    "Seen prototypes not pulled": {"space.pull": 0},
    "No anchors": {
        "synthesizer.anchored": False,
        "synthesizer.steps": 400,  # it must now learn where each class lies, too
        "dummies.centre": False,
        "train.anchor_errors": False,
        "space.pull": 0,
    },
}
SHARED_SPACE_DEPARTURES: Variants = {
    "No prior from names": {"space.prior": False},
    "No vote of the encoder": {"space.vote": [0]},
}
NETWORK_DEPARTURES: Variants = {
    "Graph weights not rescaled": {"graph.rescale": False},
    "No residual start": FROM_NOTHING
    | {"train.residual": False, "train.widths": [1024, 512], "train.gcn_widths": [512, 128]},
    "Kernel without the cosine": FROM_NOTHING | {"train.cosine_kernel": False},
    "No anchor errors in the episodes": {"train.anchor_errors": False},
    "No hub correction": {"train.hubs": False},
    "Softmax of the labels, not their logarithm": {"train.log_scores": False},
    "Loss without the logarithm": {"train.loss_power": 1},
}
REGULARISATIONS: Variants = {
    "SRG, sparsity with locality": {"reconstruct.regularisation": "locality"},
    "SRG, sparsity": {"reconstruct.regularisation": "sparsity"},
    "SRG, no regularisation": {"reconstruct.regularisation": "none"},
    "SRG, sparsity with locality, raw features": {
        "reconstruct.regularisation": "locality",
        "reconstruct.features": "raw",
    },
}
LEAN = {*list(PARTS)[:6], "No softmax or kernel on single rows", "No whitening"}
LEAN |= {*SHARED_SPACE_DEPARTURES}
PARTS_NOTE = f"{KEPT_ON_NOTE} The first five removals are those of the TGG paper's ablation table."
DEPARTURES_NOTE = (
    f"Each row undoes one departure. {KEPT_ON_NOTE} A network with no residual start or no cosine "
    f"trains for only {FROM_NOTHING['train.steps']} episodes here, so those rows are lower bounds. "
    "tgg preset paper undoes every departure, and trains for as long as that helps."
)


def study(runner: Runner) -> list[Findings]:
    def section(first: str, base: Changes, variants: Variants) -> Runs:
        kept = {
            name: variants[name] for name in variants if name in LEAN or not runner.options.lean
        }
        rows = {first: base} | {name: {**base, **changes} for name, changes in kept.items()}
        return runner.variants(runner.tgg, rows)

    tables, departures = [], MODEL_DEPARTURES
    if runner.dataset.named is not None:
        departures = departures | SHARED_SPACE_DEPARTURES
    sections = [section(runner.label, {}, departures)]
    if runner.has_network():
        parts = section(NETWORK_ALONE, KEPT_ON, PARTS)
        tables.append(Findings("parts", "Ablations: the parts of TGG", PARTS_NOTE, [parts]))
        sections.append(section(NETWORK_ALONE, KEPT_ON, NETWORK_DEPARTURES))
    title = "Ablations: our departures from the paper"
    tables.append(Findings("departures", title, DEPARTURES_NOTE, sections))
    if can_fit_srg(runner.dataset):
        note = "Lambda and gamma are chosen by cross-validation for each row."
        runs = runner.variants(runner.srg, REGULARISATIONS)
        tables.append(Findings("regularisations", "Ablations: SRG", note, [runs]))
    return tables


if __name__ == "__main__":
    run_study("ablations", study)
