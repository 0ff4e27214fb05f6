"""The report's own pictures, as PNG bytes."""

import io

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA

from tgg.base.vectors import class_means
from tgg.graph.pictures import PALETTE, SEEN, UNSEEN, new_figure, short_name
from tgg.protocol.dataset import Rows
from tgg.protocol.scores import Metrics
from tgg.space.space import Space

CLASSES_SHOWN, ROWS_SHOWN = 5, 50


def trade_off_figure(curve: pd.DataFrame, gzsl: Metrics) -> bytes:
    figure = new_figure(5.2, 4.4)
    axes = figure.add_subplot(xlabel="unseen accuracy, %", ylabel="seen accuracy, %")
    axes.fill_between(curve["unseen"], curve["seen"], color=SEEN, alpha=0.12)
    axes.plot(curve["unseen"], curve["seen"], color=SEEN, label=f"area {gzsl['area']:.1f}%")
    axes.plot(gzsl["unseen"], gzsl["seen"], "D", color=UNSEEN, label="offset chosen on validation")
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="lower left", frameon=False)
    return _png(figure)


def convergence_figure(curve: pd.DataFrame) -> bytes:
    figure = new_figure(5.2, 3.2)
    axes = figure.add_subplot(xlabel="round", ylabel="objective")
    axes.plot(curve["round"], curve["objective"], "o-", color=SEEN)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure)


def dummies_figure(space: Space, dummies: Rows) -> bytes:
    """Validation classes: the synthesizer never saw their rows, and they are no test rows."""
    held, unseen = space.fold.held, ~space.fold.seen
    labels = np.intersect1d(held.labels, np.flatnonzero(unseen))
    labels = labels[np.unique(np.linspace(0, len(labels) - 1, CLASSES_SHOWN, dtype=int))]
    means = class_means(held.features, held.labels, len(unseen))
    plane = PCA(2, svd_solver="full").fit(np.vstack([means[labels], space.centres[labels]]))
    figure = new_figure(7.6, 4.4)
    axes = figure.add_subplot(xticks=[], yticks=[])
    handles = []
    for label, colour in zip(labels, PALETTE, strict=False):
        for rows, marker in ((dummies, "x"), (held, "o")):
            x, y = plane.transform(rows.features[rows.labels == label][:ROWS_SHOWN]).T
            drawn = axes.scatter(x, y, s=18, color=colour, marker=marker, alpha=0.7, lw=1)
        handles.append(drawn)
    handles += [axes.scatter([], [], color="#444", marker=marker) for marker in "ox"]
    names = [*(short_name(space.names[label]) for label in labels), "real row", "dummy"]
    axes.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
