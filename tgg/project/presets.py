"""`tgg preset`: the method's params in params.yaml, as the TGG paper has them or as we do."""

import json
import re
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS, read_settings
from tgg.core.base.settings import Settings, flat
from tgg.core.base.template_root import TEMPLATE
from tgg.core.writing.files import write_text
from tgg.project.template import dump_yaml, editable_yaml

# The others say what the data is, where the work runs and how it is scored, or are SRG's.
METHOD = ("lambda1", "lambda2", "space", "graph", "synthesizer", "dummies", "train")
NOT_METHOD = {"graph.kind"}  # The paper's ConceptNet is a download.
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
    before, wanted = (flat(own.model_dump()) for own in (read_settings(), Settings()))
    wanted = {
        key: value
        for key, value in (wanted | PRESETS[name]).items()
        if key.split(".")[0] in METHOD and key not in NOT_METHOD
    }
    params, ours = editable_yaml(PARAMS), editable_yaml(TEMPLATE / PARAMS)
    for key, value in wanted.items():
        group, _, own = key.rpartition(".")
        if group and group not in params:
            params[group] = type(params)()
        _set(params[group] if group else params, ours.get(group, ours), own, value)
    # A comment keeps its column when the value before it changes, so the gap is set again.
    write_text(PARAMS, re.sub(r"(?m)^( *\w+: [^#'\"\n]*?\S) +#", r"\1  #", dump_yaml(params)))
    return {key: (before[key], value) for key, value in wanted.items() if before[key] != value}


def _set(group: Any, ours: Any, key: str, value: Any) -> None:
    """A comment of the user's stays, and a param with none gets ours."""
    if group.get(key) != value:
        new = editable_yaml(json.dumps(value).replace('"', ""))
        if isinstance(old := group.get(key), list):  # It keeps its style: on one line, or on many.
            old.clear()
            old.extend(new)
        else:
            group[key] = new
    comment = ours.ca.items.get(key, [None] * 3)[2]
    if comment and not group.ca.items.get(key, [None] * 3)[2]:
        group.yaml_add_eol_comment(comment.value.strip(), key, column=0)
