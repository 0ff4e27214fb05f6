"""TGG without each of its parts, with each of our departures undone, and SRG's regularisations."""

from studies.bench import Bench, Changes
from studies.results import Findings, run_study
from tgg.protocol.summary import PRINTED

PARTS: dict[str, Changes] = {
    "Without aggregation": {"train.aggregation": False},
    "Without attention": {"train.class_attention": False, "train.instance_attention": False},
    "Without GCNs": {"train.gcn": False},
    "Without the graph kernel": {"lambda2": 0},
    "Without dual propagation": {"lambda1": 0},
    "Without the learned relation kernel": {"train.relation_kernel": False},
    "Without dummies in the episodes": {"train.dummies": False},
    "Without training": {"train.steps": 0},
}
# A network that starts from nothing needs the paper's size and pace, and longer, for a fair trial.
FROM_NOTHING = {"train.learning_rate": 0.001, "train.steps": 400, "train.check_every": 50}
FROM_NOTHING |= {"train.ways": 64, "train.queries": 128}
DEPARTURES: dict[str, Changes] = {
    "No whitening": {"space.whiten": False},
    "No anchors": {
        "synthesizer.anchored": False,
        "synthesizer.steps": 800,  # it must now learn where each class lies, too
        "dummies.centre": False,
        "train.anchor_errors": False,
        "space.pull": 0,
    },
    "Seen prototypes not pulled": {"space.pull": 0},
    "Dummies not centred": {"dummies.centre": False},
    "Graph weights not rescaled": {"graph.rescale": False},
    "No residual start": FROM_NOTHING
    | {"train.residual": False, "train.widths": [1024, 512], "train.gcn_widths": [512, 128]},
    "Kernel without the cosine": FROM_NOTHING | {"train.cosine_kernel": False},
    "No anchor errors in the episodes": {"train.anchor_errors": False},
    "Single rows as supports": {"train.bag": 1},
    "No hub correction": {"train.hubs": False},
    "Softmax of the labels, not their logarithm": {"train.log_scores": False},
    "Loss without the logarithm": {"train.loss_power": 1},
    "No offset": {"train.offset": False},
}
AS_PRINTED = {key: value for changes in DEPARTURES.values() for key, value in changes.items()}
# Where the paper leaves a choice, take what does better on validation: the cross-entropy of its
# prose over Eq. 14, and five rows a support over one.
AS_PRINTED |= {"train.loss_power": 0, "train.bag": 5}
REGULARISATIONS: dict[str, Changes] = {
    "SRG, sparsity with locality": {"reconstruct.regularisation": "locality"},
    "SRG, sparsity": {"reconstruct.regularisation": "sparsity"},
    "SRG, no regularisation": {"reconstruct.regularisation": "none"},
    "SRG, sparsity with locality, raw features": {
        "reconstruct.regularisation": "locality",
        "reconstruct.features": "raw",
    },
}


def study(bench: Bench) -> list[Findings]:
    return [
        Findings(
            "parts",
            "Ablations: the parts of TGG",
            "",
            [bench.variants(bench.tgg, {bench.label: {}} | PARTS)],
        ),
        Findings(
            "departures",
            "Ablations: our departures from the paper",
            "",
            [bench.variants(bench.tgg, {bench.label: {}} | DEPARTURES | {PRINTED: AS_PRINTED})],
        ),
        Findings(
            "regularisations",
            "Ablations: SRG",
            "Lambda and gamma are chosen by cross-validation for each row.",
            [bench.variants(bench.srg, REGULARISATIONS)],
        ),
    ]


if __name__ == "__main__":
    run_study("ablations", study)
