"""The report's own pictures: PNG bytes, or a drawing where users' names appear."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tgg.core.data.dataset import Rows
from tgg.core.data.scores import Metrics
from tgg.paper.graph.drawing import (
    NEUTRAL,
    PALETTE,
    SEEN,
    UNSEEN,
    Drawing,
    Mark,
    Shape,
    fitted,
    short_name,
)
from tgg.paper.graph.pictures import new_figure

CLASSES_SHOWN, ROWS_SHOWN, WIDTH, HEIGHT = 5, 50, 640, 440


def trade_off_figure(curve: pd.DataFrame, gzsl: Metrics) -> bytes:
    figure = new_figure(5.2, 4.4)
    axes = figure.add_subplot(xlabel="unseen accuracy, %", ylabel="seen accuracy, %")
    axes.fill_between(curve["unseen"], curve["seen"], color=SEEN, alpha=0.12)
    axes.plot(curve["unseen"], curve["seen"], color=SEEN, label=f"area {gzsl['area']:.1f}%")
    axes.plot(gzsl["unseen"], gzsl["seen"], "D", color=UNSEEN, label="offset chosen on validation")
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="lower left", frameon=False)
    return png(figure)


def convergence_figure(curve: pd.DataFrame) -> bytes:
    figure = new_figure(5.2, 3.2)
    axes = figure.add_subplot(xlabel="round", ylabel="objective")
    axes.plot(curve["round"], curve["objective"], "o-", color=SEEN)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return png(figure)


def dummies_drawing(real: Rows, dummies: Rows, names: Sequence[str]) -> Drawing | None:
    """A few classes that have both kinds of rows, in the plane that best separates their means."""
    labels = np.intersect1d(real.labels, dummies.labels)
    if not len(labels) or real.features.shape[1] < 2:
        return None
    labels = labels[np.unique(np.linspace(0, len(labels) - 1, CLASSES_SHOWN, dtype=int))]
    kinds: list[tuple[Shape, Rows]] = [("cross", dummies), ("circle", real)]
    clouds, styles, legend = [], [], []
    for label, colour in zip(labels, PALETTE, strict=False):
        for shape, rows in kinds:
            clouds.append(rows.features[rows.labels == label][:ROWS_SHOWN])
            styles += [(colour, shape, names[label])] * len(clouds[-1])
        legend.append((colour, shape, short_name(names[label])))
    means = np.array([cloud.mean(axis=0) for cloud in clouds])
    plane = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:2]
    points = fitted(np.vstack(clouds).astype(float) @ plane.T, WIDTH, HEIGHT).tolist()
    return Drawing(
        title="Real and dummy features in two dimensions",
        width=WIDTH,
        height=HEIGHT,
        marks=[Mark(x, y, 3.5, *style) for (x, y), style in zip(points, styles, strict=True)],
        legend=[*legend, (NEUTRAL, "circle", "real row"), (NEUTRAL, "cross", "dummy")],
    )


def png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
