"""`tgg preset`: the method's params in params.yaml, as the TGG paper has them or as we do."""

import re
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS, read_settings
from tgg.core.base.settings import Settings, flat
from tgg.core.writing.files import write_text
from tgg.project.yaml_text import add_missing_params, dump_yaml, editable_yaml, set_param

# The params that a preset sets. The others are about the data, the machine, the scoring or SRG.
METHOD_PARAMS = ("lambda1", "lambda2", "space", "graph", "synthesizer", "dummies", "train")
PAPER: dict[str, Any] = {
    # Our departures, undone.
    "space.whiten": False,
    "space.pull": 0.0,
    "space.prior": False,
    "space.vote": [0.0],
    "graph.rescale": False,
    "synthesizer.anchored": False,
    "dummies.centre": False,
    "train.anchor_errors": False,
    "train.cosine_kernel": False,
    "train.residual": False,
    "train.hubs": False,
    "train.log_scores": False,
    "train.offset": False,
    "train.rows": False,
    "train.switch_off": False,
    # As its section 4.2.2 gives them.
    "train.widths": [1024, 512],
    "train.gcn_widths": [512, 128],
    "train.learning_rate": 0.001,
    # Left open by the paper, and chosen on CUB's validation fold.
    "synthesizer.steps": 800,
    "dummies.count": 400,
    "train.neighbours": 3,
    "train.gate_learning_rate": 0.01,
    "train.ways": 24,
    "train.shots": 0,  # A class's mean alone did better than with 2 or 8 single rows beside it.
    "train.steps": 6000,
    "train.check_every": 500,
}
PRESETS = {"paper": PAPER, "default": {}}


def apply_preset(name: str) -> dict[str, tuple[Any, Any]]:
    """Write `paper` or `default` into params.yaml. Gives each changed param's old and new value."""
    if name not in PRESETS:
        raise TggError(f'there is no preset "{name}". Give paper or default.')
    settings, params, changes = read_settings(), editable_yaml(PARAMS), {}
    add_missing_params(params, settings)
    before = flat(settings.model_dump())
    for key, value in (flat(Settings().model_dump()) | PRESETS[name]).items():
        # graph.kind stays as it is, since the paper's ConceptNet is a download.
        if key.split(".")[0] in METHOD_PARAMS and key != "graph.kind" and value != before[key]:
            set_param(params, key, value)
            changes[key] = before[key], value
    # A comment keeps its column when the value before it changes, so the gap is set again.
    write_text(PARAMS, re.sub(r"(?m)^( *\w+: [^#'\"\n]*?\S) +#", r"\1  #", dump_yaml(params)))
    return changes
