"""The report's tables, gathered from whatever outputs exist."""

import re
from collections import defaultdict

import pandas as pd

from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.scores import Metrics
from tgg.core.data.summary import SCORE_HEADERS, four_scores, tgg_rows
from tgg.project.report.tables import Table, cell, comparison_table, signed
from tgg.project.studies.study_results import data_stamp, params_stamp, read_results

HARDEST_CLASSES_LISTED = 15
OTHER_TASK_ROWS = re.compile("-shot|transductive|validation")
MOST_NAMES_IN_A_CLUSTER = 40
SCORE_NAMES = {"zsl": "val zsl", "hm": "val hm", "seen_only": "val, among seen classes"}
PART_NAMES = {
    "baseline": "Nearest anchor (baseline)",
    "shift": "with softmax regression on rows and dummies",
    "kernel": "with kernel regression on single rows",
    "words": "with a linear classifier on the texts' own words",
    "discriminant": "with discriminant analysis on the rows and any inner layers",
    "network": "with the TGG network",
}


def main_scores(tgg: Metrics) -> list[tuple[str, str, str]]:
    """For each main score that was measured: the figure, what it is, and the encoder's score."""
    alone, gzsl = tgg.get("encoder") or {}, tgg["gzsl"]
    scores = [
        (gzsl["seen"], "on seen classes, among all", alone.get("seen")),
        (gzsl["unseen"], "on unseen classes, among all", None),
        (gzsl["hm"], "their harmonic mean (hm)", alone.get("hm")),
        (tgg["zsl"], "on unseen classes, among themselves (zsl)", alone.get("zsl")),
    ]
    return [
        (f"{ours:.1f}%", what, "" if theirs is None else f"The encoder alone: {theirs:.1f}%")
        for ours, what, theirs in scores
        if ours is not None
    ]


def scores_table(tgg: Metrics, srg: Metrics | None) -> Table | None:
    rows = tgg_rows(tgg) + ([["SRG", *four_scores(srg)]] if srg else [])
    if not (rows := [row for row in rows if any(score is not None for score in row[1:])]):
        return None
    note = (
        "Mean accuracy over classes, in percent, for one seed. zsl: unseen rows among unseen "
        "classes. unseen, seen: those rows among all classes; hm is their harmonic mean. The "
        "transductive row uses the unlabelled test rows together, which is another task. The "
        "baseline gives each row to the nearest prototype. SRG is another paper's method."
    )
    groups = [at if OTHER_TASK_ROWS.search(row[0]) else 0 for at, row in enumerate(rows)]
    return Table(
        "scores", "Scores", note, SCORE_HEADERS, [list(map(cell, row)) for row in rows], groups
    )


def gains_table(parts: list[Metrics]) -> Table | None:
    if len(parts) < 2:
        return None
    keys = [key for key in SCORE_NAMES if parts[0][key] is not None]
    header = ["", "weight", *(name for key in keys for name in (SCORE_NAMES[key], "gain"))]
    rows = []
    for before, part in zip([None, *parts], parts, strict=False):
        row = [PART_NAMES[part["part"]], f"{part['weight']:.2f}" if before else ""]
        for key in keys:
            row += [cell(part[key]), signed(part[key] - before[key]) if before else ""]
        rows.append(row)
    note = (
        "On the validation folds, in percent. Each row adds one part to the row above, and a part "
        "that is not listed is off. The weights were chosen on these same rows, for their "
        "probabilities, so a gain under about half a point is within noise."
    )
    return Table("gains", "What each part adds", note, header, rows)


def losses_table(tgg: Metrics, settings: Settings) -> Table | None:
    weights = {"classification": 1.0, "dual": settings.lambda1, "kernel": settings.lambda2}
    weights |= {name: loss.weight for name, loss in settings.train.losses.items()}
    rows = [
        [name, f"{weights[name]:g}" if name in weights else "", f"{value:.4f}"]
        for name, value in tgg.get("losses", {}).items()
        if value is not None
    ]
    note = "Each loss of the trained network, on the validation folds and without its weight."
    return (
        Table("losses", "The network's losses", note, ["", "weight", "loss"], rows)
        if rows
        else None
    )


def srg_table(srg: Metrics) -> Table:
    header = ["", "unseen among unseen", "seen among seen", "unseen among all", "seen among all"]
    rows = [
        [f"top {k}", top["zsl"], top["seen_only"], top["gzsl"]["unseen"], top["gzsl"]["seen"]]
        for k, top in ({"1": srg} | srg["top_k"]).items()
    ]
    note = (
        "SRG is a second method, run for comparison. It writes each class as a sparse mix of "
        "others by their descriptions, and mixes their prototypes alike. Mean accuracy over "
        "classes, in percent."
    )
    if srg["disagreement"] is not None:
        note += (
            f" The two spaces' disagreement is {srg['disagreement']:.2f}: one less the rank "
            "correlation of the distances between seen classes, by description and by features."
        )
    return Table("srg", "SRG's four settings", note, header, [list(map(cell, r)) for r in rows])


def hardest_table(classes: pd.DataFrame) -> Table:
    header = ["class", "kind", "test rows", "accuracy", "most often taken for", "times"]
    rows = [
        list(map(cell, row)) for row in classes.head(HARDEST_CLASSES_LISTED).itertuples(index=False)
    ]
    note = "Test rows among all classes, in percent."
    return Table("hardest", "The hardest classes", note, header, rows)


def clusters_table(names: list[str], clusters: list[int], seen: list[bool]) -> Table:
    members: dict[int, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name, cluster, is_seen in zip(names, clusters, seen, strict=True):
        members[cluster][is_seen].append(name)

    def listed(names: list[str]) -> str:
        rest = len(names) - MOST_NAMES_IN_A_CLUSTER
        return ", ".join(names[:MOST_NAMES_IN_A_CLUSTER]) + (f" and {rest:,} more" * (rest > 0))

    rows = [[str(cluster), *map(listed, members[cluster])] for cluster in sorted(members)]
    note = f"Spectral clusters of the learned graph. {layout.SRG.as_posix()}/clusters.csv has all."
    return Table("clusters", "SRG's clusters", note, ["", "unseen classes", "seen classes"], rows)


def study_tables(settings: Settings) -> tuple[list[Table], list[str]]:
    """The studies of this data, and a remark for each that is out of date."""
    tables: list[Table] = []
    remarks = []
    results = read_results()
    stamp = data_stamp() if results else None
    for study, result in results.items():
        if result.data_stamp != stamp:
            remarks.append(f"The {study} study was run on other data, and is left out.")
            continue
        if result.params_stamp != params_stamp(settings):
            remarks.append(f"The {study} study was run with other params than the present ones.")
        tables += map(comparison_table, result.comparisons)
    return tables, remarks
