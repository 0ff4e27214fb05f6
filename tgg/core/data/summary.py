"""A run's scores as a short table."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from tgg.core.base.errors import printable
from tgg.core.data.dataset import Info
from tgg.core.data.scores import Metrics

SCORE_HEADERS = ["", "zsl", "unseen", "seen", "hm"]
OURS, NEAREST_ANCHOR = "TGG, our default", "Nearest anchor"
NO_SCORES = {"zsl": None, "gzsl": dict.fromkeys(["unseen", "seen", "hm"]), "seen_only": None}
ENCODER = "The encoder alone"


def data_label(info: Info) -> str:
    return f"{info.name} ({info.features})"


def copies_metric(info: Info) -> dict[str, int]:
    """The count of test rows that were left out as copies, as a metric, if there are any."""
    return {"copies_not_scored": info.test_copies} if info.test_copies else {}


def four_scores(metrics: Metrics) -> list[Any]:
    return [metrics["zsl"], *(metrics["gzsl"][key] for key in ("unseen", "seen", "hm"))]


def tgg_rows(metrics: Metrics) -> list[list[Any]]:
    """metrics/tgg.json as rows under SCORE_HEADERS."""

    def pair(name: str, key: str) -> list[Any]:
        return [name, metrics[key]["zsl"], None, metrics[key].get("seen"), metrics[key]["hm"]]

    return [
        ["TGG", *four_scores(metrics)],
        pair(f"{NEAREST_ANCHOR} (baseline)", "baseline"),
        *(
            [pair("The network alone", "network")]
            if any(metrics.get("network", {}).values())
            else []
        ),
        *([pair(ENCODER, "encoder")] if any(metrics.get("encoder", {}).values()) else []),
        *([f"TGG, {k}-shot", score, None, None, None] for k, score in metrics["few_shot"].items()),
        pair("TGG, transductive", "transductive"),
        pair("TGG, on validation", "val"),
    ]


def tgg_summary(info: Info, metrics: Metrics, notes: Sequence[str] = ()) -> str:
    return printable("\n".join([_table(info, tgg_rows(metrics)), *info.notes, *notes]))


def several_summary(info: Info, scores: Metrics) -> str:
    kinds = {"All labels": scores, "With rows": scores["seen"], "Held out": scores["held_out"]}
    rows = [[kind, f["micro_f1"], f["macro_f1"], f["map"]] for kind, f in kinds.items()]
    headers = ["", "micro F1", "macro F1", "mAP"]
    return printable("\n".join([_table(info, rows, headers, "several labels a row"), *info.notes]))


def srg_summary(info: Info, metrics: Metrics) -> str:
    return _table(info, [["SRG", *four_scores(metrics)]])


def _table(
    info: Info,
    rows: list[list[Any]],
    headers: list[str] = SCORE_HEADERS,
    what: str = "mean accuracy over classes",
) -> str:
    rows = [row for row in rows if any(score is not None for score in row[1:])]
    if not rows:
        return f"{data_label(info)}: there are no rows to measure accuracy on."
    table = tabulate(rows, headers, floatfmt=".1f")
    return f"{data_label(info)}: {what}, %\n{table}"
