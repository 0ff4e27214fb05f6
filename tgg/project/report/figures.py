"""The report's pictures: PNG bytes, or a drawing where users' names appear."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tgg.core.base import layout
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Metrics
from tgg.core.data.store import read_rows
from tgg.core.writing.files import read_json
from tgg.paper.graph import drawing
from tgg.paper.graph.drawing import NEUTRAL, PALETTE, SEEN, UNSEEN, Drawing, Mark, Shape
from tgg.paper.graph.graph_file import read_graph
from tgg.paper.graph.instance_drawing import instance_drawing
from tgg.paper.graph.pictures import drawing_beside, new_figure

SCATTER_CLASSES, SCATTER_ROWS_A_CLASS = 5, 50
SCATTER_WIDTH, SCATTER_HEIGHT = 640, 440
SWEEP_SCORES = {"val network loss": "The network's loss on validation"}
SWEEP_SCORES |= {"val hm": "Validation hm, %", "val accuracy": "Validation accuracy, %"}
SWEEP_SCORES |= {"hm": "Test hm, %", "accuracy": "Test accuracy, %"}


def run_pictures(tgg: Metrics) -> dict[str, Drawing | bytes | None]:
    """The pictures of the project's last run. One whose outputs are missing is None."""
    curve, rounds = _read_csv(layout.TRADE_OFF), _read_csv(layout.SRG / "convergence.csv")
    instances = read_graph(layout.INSTANCE_GRAPH) if layout.INSTANCE_GRAPH.exists() else None
    return {
        "graph": _stored_picture(layout.GRAPH / "graph.png"),
        "instances": instance_drawing(instances) if instances else None,
        "clusters": _stored_picture(layout.SRG / "clusters.png"),
        "dummies": _dummies_drawing(),
        "trade_off": _trade_off_figure(curve, tgg["gzsl"]) if len(curve) else None,
        "convergence": _convergence_figure(rounds) if len(rounds) else None,
    }


def curve_figure(lines: Mapping[str, Sequence[tuple[float, float]]], title: str = "") -> bytes:
    """Each method's accuracy against training rows a class."""
    figure = new_figure(6.4, 4.2)
    axes = figure.add_subplot(xlabel="training rows a class", ylabel="accuracy, %", title=title)
    axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)  # Leaves a place for 0.
    for (name, points), colour, marker in zip(lines.items(), PALETTE, cycle("os^D")):
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, label=name)
    ticks = sorted({rows for points in lines.values() for rows, _ in points})
    axes.set_xticks(ticks, [f"{rows:.0f}" for rows in ticks])
    axes.legend(frameon=False)
    return _png(figure)


def sweep_figure(runs: pd.DataFrame, param: str) -> bytes:
    """Each score against a param's values: a dot for each run, and a line through the means."""
    scores = [name for name in SWEEP_SCORES if name in runs and runs[name].notna().any()]
    figure, places = new_figure(3.6 * max(1, len(scores)), 3.4), list(runs["place"].unique())
    for number, score in enumerate(scores, 1):
        axes = figure.add_subplot(1, len(scores), number, xlabel=param, title=SWEEP_SCORES[score])
        for (name, line), colour in zip(runs.groupby("line", sort=False), cycle(PALETTE)):
            at = line["place"].map(places.index)
            axes.plot(at, line[score], ".", color=colour, alpha=0.4)
            axes.plot(line[score].groupby(at).mean(), "o-", color=colour, label=name)
        axes.set_xticks(range(len(places)), places)
        axes.ticklabel_format(axis="y", useOffset=False)
        if number == 1 and runs["line"].any():
            axes.legend(frameon=False, fontsize="small")
    return _png(figure)


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def _stored_picture(picture: Path) -> Drawing | bytes | None:
    """The drawing that a stage left beside a PNG. The first release wrote the PNG alone."""
    if (path := drawing_beside(picture)).exists():
        return Drawing.model_validate_json(path.read_bytes())
    return picture.read_bytes() if picture.exists() else None


def _trade_off_figure(curve: pd.DataFrame, gzsl: Metrics) -> bytes:
    figure = new_figure(5.2, 4.4)
    axes = figure.add_subplot(xlabel="unseen accuracy, %", ylabel="seen accuracy, %")
    axes.fill_between(curve["unseen"], curve["seen"], color=SEEN, alpha=0.12)
    axes.plot(curve["unseen"], curve["seen"], color=SEEN, label=f"area {gzsl['area']:.1f}%")
    axes.plot(gzsl["unseen"], gzsl["seen"], "D", color=UNSEEN, label="offset chosen on validation")
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="lower left", frameon=False)
    return _png(figure)


def _convergence_figure(curve: pd.DataFrame) -> bytes:
    figure = new_figure(5.2, 3.2)
    axes = figure.add_subplot(xlabel="round", ylabel="objective")
    axes.plot(curve["round"], curve["objective"], "o-", color=SEEN)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure)


def _dummies_drawing() -> Drawing | None:
    """Real rows and dummies of a few classes, in the plane that best separates their means.

    The classes play unseen in validation: the synthesizer never saw them, and no test row is used.
    """
    fold, dummies_file = layout.SPACE / "validation", layout.DUMMIES / "validation.parquet"
    if not (fold.exists() and dummies_file.exists()):
        return None
    names = read_json(fold / "names.json")
    real, dummies = read_rows(fold / "held.parquet", names), read_rows(dummies_file, names)
    seen = set(pd.read_parquet(fold / "train.parquet", columns=["label"])["label"])
    labels = np.intersect1d(real.labels, dummies.labels)
    labels = labels[[names[label] not in seen for label in labels]]
    if not len(labels) or real.features.shape[1] < 2:
        return None
    labels = labels[np.unique(np.linspace(0, len(labels) - 1, SCATTER_CLASSES, dtype=int))]
    kinds: list[tuple[Shape, Rows]] = [("cross", dummies), ("circle", real)]
    clouds, styles, legend = [], [], []
    for label, colour in zip(labels, PALETTE, strict=False):
        for shape, rows in kinds:
            clouds.append(rows.features[rows.labels == label][:SCATTER_ROWS_A_CLASS])
            styles += [(colour, shape, names[label])] * len(clouds[-1])
        legend.append((colour, shape, drawing.short_name(names[label])))
    means = np.array([cloud.mean(axis=0) for cloud in clouds])
    plane = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:2]
    projected = np.vstack(clouds).astype(float) @ plane.T
    points = drawing.fitted(projected, SCATTER_WIDTH, SCATTER_HEIGHT).tolist()
    return Drawing(
        title="Real and dummy features in two dimensions",
        width=SCATTER_WIDTH,
        height=SCATTER_HEIGHT,
        marks=[Mark(x, y, 3.5, *style) for (x, y), style in zip(points, styles, strict=True)],
        legend=[*legend, (NEUTRAL, "circle", "real row"), (NEUTRAL, "cross", "dummy")],
    )


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
