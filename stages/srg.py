"""Score SRG on the test rows."""

from stages import run
from tgg.base import layout
from tgg.base.files import read_json, write_json
from tgg.base.settings import Settings
from tgg.protocol.scores import rounded
from tgg.protocol.store import read_classes, read_rows
from tgg.protocol.summary import srg_summary
from tgg.space.stored import read_record
from tgg.srg.evaluation import evaluate_srg
from tgg.srg.fitting import SrgModel


def main(settings: Settings) -> None:
    info, names, _ = read_classes(layout.DATASET)
    if not (layout.SRG / "model.safetensors").exists():
        unmeasured = {"zsl": None, "gzsl": dict.fromkeys(["unseen", "seen", "hm"])}
        write_json(layout.SRG_METRICS, unmeasured | dict.fromkeys(["seen_only", "disagreement"]))
        return
    model = read_record(layout.SRG / "model", SrgModel)
    metrics = evaluate_srg(model, read_rows(layout.TEST, names), settings.srg.top_k)
    metrics["disagreement"] = read_json(layout.SRG / "fit.json")["disagreement"]
    write_json(layout.SRG_METRICS, metrics := rounded(metrics))
    print(srg_summary(info, metrics))


if __name__ == "__main__":
    run(main)
