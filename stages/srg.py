"""Score SRG on the test rows."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import rounded
from tgg.core.data.store import read_classes, read_rows
from tgg.core.data.summary import NO_SCORES, srg_summary
from tgg.core.space.stored import read_record
from tgg.core.writing.files import read_json, write_json
from tgg.paper.srg.evaluation import SrgModel, evaluate_srg

UNMEASURED = NO_SCORES | {"disagreement": None}


def main(settings: Settings) -> None:
    info, names, _ = read_classes(layout.DATASET)
    if not (layout.SRG / "model.safetensors").exists():
        write_json(layout.SRG_METRICS, UNMEASURED)
        return
    model = read_record(layout.SRG / "model", SrgModel)
    metrics = evaluate_srg(model, read_rows(layout.TEST, names), settings.srg.top_k)
    metrics["disagreement"] = read_json(layout.SRG / "fit.json")["disagreement"]
    write_json(layout.SRG_METRICS, metrics := rounded(metrics))
    print(srg_summary(info, metrics))


if __name__ == "__main__":
    run(main, skipping("SRG", nulls={layout.SRG_METRICS: UNMEASURED}))
