"""Pictures of class graphs."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tgg.base.files import atomic

MOST_NODES = 800
MOST_LABELS = 130
EDGES_DRAWN = 3
SEEN, UNSEEN = "#3b75af", "#e8710a"
PALETTE = [*matplotlib.colormaps["tab20"].colors[::2], *matplotlib.colormaps["tab20"].colors[1::2]]  # type: ignore[attr-defined]


def new_figure(width: float, height: float) -> Figure:
    matplotlib.rcParams["text.parse_math"] = False  # Class names are text, dollar signs and all.
    figure = Figure((width, height), dpi=110)
    FigureCanvasAgg(figure)
    return figure


def short_name(name: str) -> str:
    """`001.Black_footed_Albatross` as a label."""
    number, dot, rest = name.partition(".")
    words = (rest if dot and number.isdigit() and rest[:1].isalpha() else name).replace("_", " ")
    return words if len(words) <= 28 else words[:27] + "…"


def draw_graph(
    path: Path, graph: nx.DiGraph, title: str, clusters: Mapping[str, int] | None = None
) -> None:
    """Draw each class's strongest edges, with as many names as fit."""
    shown = _strongest(graph)
    names = list(shown)
    places = _layout(shown)
    seen = np.array([graph.nodes[name]["seen"] for name in names])
    figure = new_figure(11, 8)
    axes = figure.add_axes((0.01, 0.01, 0.98, 0.93))
    lines = [[places[one], places[other]] for one, other in shown.edges]
    axes.add_collection(LineCollection(lines, colors="#c9ced6", linewidths=0.6, zorder=1))
    points = np.array([places[name] for name in names])
    size = float(np.clip(8_000 / len(names), 14, 70))
    for half, colour, marker, label in [(seen, SEEN, "o", "seen"), (~seen, UNSEEN, "D", "unseen")]:
        own = [name for name, inside in zip(names, half, strict=True) if inside]
        colours = [PALETTE[(clusters[n] - 1) % len(PALETTE)] for n in own] if clusters else colour
        x, y = points[half].T
        axes.scatter(x, y, s=size, color=colours or colour, marker=marker, zorder=2)
        axes.scatter([], [], color="#666" if clusters else colour, marker=marker, label=label)
    axes.margins(0.06, 0.04)
    axes.axis("off")
    figure.legend(loc="upper right", ncols=2, frameon=False)
    part = f" ({len(names):,} of {len(graph):,} classes)" if len(names) < len(graph) else ""
    figure.suptitle(title + part, x=0.02, y=0.98, ha="left")
    order = np.argsort(seen, kind="stable")
    _label(figure, [short_name(names[i]) for i in order], points[order])
    with atomic(path) as draft:
        figure.savefig(draft, format="png", metadata={"Software": None})


def _strongest(graph: nx.DiGraph) -> nx.Graph:
    names = list(graph)
    if len(names) > MOST_NODES:
        reached = (other for _, other in nx.bfs_edges(graph, names[0]))
        names = list(dict.fromkeys([names[0], *islice(reached, MOST_NODES), *names]))[:MOST_NODES]
    shown = nx.Graph()
    shown.add_nodes_from(names)
    for name in names:
        edges = sorted(graph.out_edges(name, data="weight"), key=lambda edge: -edge[2])
        shown.add_weighted_edges_from([edge for edge in edges if edge[1] in shown][:EDGES_DRAWN])
    return shown


def _layout(shown: nx.Graph) -> dict[str, np.ndarray]:
    places = nx.spring_layout(shown, weight=None, iterations=120, seed=0, method="force")
    points = np.array(list(places.values()))
    # Mixing in the ranks keeps a few stray classes from squeezing the rest into a corner.
    ranks = points.argsort(axis=0).argsort(axis=0) / len(points)
    return dict(zip(places, points / 4 + ranks, strict=True))


def _label(figure: Figure, labels: Sequence[str], points: np.ndarray) -> None:
    axes = figure.axes[0]
    axes.autoscale_view()
    taken: list[tuple[float, float, float]] = []
    for label, point in zip(labels, points, strict=True):
        x, y = axes.transData.transform(point)
        reach = 3.4 * len(label) + 3
        if len(taken) < MOST_LABELS and all(
            abs(x - x0) > reach + reach0 or abs(y - y0) > 14 for x0, y0, reach0 in taken
        ):
            taken.append((x, y, reach))
            style = {"textcoords": "offset points", "ha": "center", "size": 7.5}
            axes.annotate(label, tuple(point), (0, 5), **style)  # type: ignore[arg-type]
