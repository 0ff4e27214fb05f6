"""Graphs laid out as marks, lines and names: a page shows them as SVG, and DVC as PNG."""

import unicodedata
from collections.abc import Mapping
from itertools import islice
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np
from pydantic import BaseModel

from tgg.core.base.vectors import Array

MOST_CLASSES_DRAWN, MOST_NAMES_DRAWN, EDGES_DRAWN = 800, 130, 3
MARGIN_PIXELS, LETTER_PIXELS = 54, 11
SEEN, UNSEEN, NEUTRAL = "#3b75af", "#e8710a", "#666666"
PALETTE = """#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #7f7f7f #bcbd22 #17becf #aec7e8
#ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #c7c7c7 #dbdb8d #9edae5""".split()  # noqa: SIM905
Shape = Literal["circle", "diamond", "cross"]


class Mark(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str
    shape: Shape
    name: str


class Drawing(BaseModel):
    """A picture, in pixels from the top left. `lines` join marks by their numbers."""

    title: str
    width: int
    height: int
    marks: list[Mark]
    lines: list[tuple[int, int]] = []
    labels: list[tuple[float, float, str]] = []
    legend: list[tuple[str, Shape, str]] = []


def short_name(name: str) -> str:
    """Shorten a name such as `001.Black_footed_Albatross` for a picture."""
    number, dot, rest = name.partition(".")
    words = (rest if dot and number.isdigit() and rest[:1].isalpha() else name).replace("_", " ")
    words = " ".join(words.split())
    return words if len(words) <= 28 else words[:27] + "…"


def fitted(points: Array, width: int, height: int) -> Array:
    """Stretch points over a drawing of that size, inside its margin."""
    span = np.ptp(points, axis=0)
    shares = np.where(span > 0, (points - points.min(axis=0)) / np.maximum(span, 1e-12), 0.5)
    return (MARGIN_PIXELS + shares * (np.array([width, height]) - 2 * MARGIN_PIXELS)).round(1)


def class_drawing(
    graph: nx.DiGraph, title: str, clusters: Mapping[str, int] | None = None
) -> Drawing:
    """Each class's strongest edges, with as many names as fit."""
    shown = _strongest(graph)
    width = int(np.clip(190 * np.sqrt(len(shown)), 360, 1_000))  # A few classes fit a phone.
    height = int(0.74 * width)
    radius = round(float(np.clip(55 / np.sqrt(len(shown)), 2.6, 6)), 1)
    marks = []
    for name, (x, y) in zip(shown, fitted(_layout(shown), width, height).tolist(), strict=True):
        seen = graph.nodes[name]["seen"]
        colour = PALETTE[(clusters[name] - 1) % len(PALETTE)] if clusters else colour_of(seen)
        marks.append(Mark(x, y, radius, colour, "circle" if seen else "diamond", name))
    part = f" ({len(shown):,} of {len(graph):,} classes)" if len(shown) < len(graph) else ""
    return Drawing(
        title=title + part,
        width=width,
        height=height,
        marks=marks,
        lines=list(nx.convert_node_labels_to_integers(shown).edges),
        labels=_labels(sorted(marks, key=lambda mark: mark.shape == "circle"), width),
        legend=[
            (NEUTRAL if clusters else SEEN, "circle", "seen"),
            (NEUTRAL if clusters else UNSEEN, "diamond", "unseen"),
        ],
    )


def colour_of(seen: bool) -> str:
    return SEEN if seen else UNSEEN


def heaviest(graph: nx.Graph, node: object) -> list[tuple[str, str, float]]:
    return sorted(graph.edges(node, data="weight", default=1), key=lambda edge: -edge[2])


def _strongest(graph: nx.DiGraph) -> nx.Graph:
    names = list(graph)
    if len(names) > MOST_CLASSES_DRAWN:
        reached = (other for _, other in nx.bfs_edges(graph, names[0]))
        names = list(dict.fromkeys([names[0], *islice(reached, MOST_CLASSES_DRAWN), *names]))
    shown = nx.empty_graph(names[:MOST_CLASSES_DRAWN])
    for name in shown:
        edges = [edge for edge in heaviest(graph, name) if edge[1] in shown]
        shown.add_weighted_edges_from(edges[:EDGES_DRAWN])
    return shown


def _layout(shown: nx.Graph) -> Array:
    places = nx.spring_layout(shown, weight=None, iterations=120, seed=0, method="force")
    points = np.array(list(places.values()))
    points = points @ np.linalg.svd(points.T @ points)[0]  # The long way lies across the page.
    # Mixing in the ranks keeps a few stray classes from squeezing the rest into a corner.
    return points / 4 + points.argsort(axis=0).argsort(axis=0) / len(points)


def _labels(marks: list[Mark], width: int) -> list[tuple[float, float, str]]:
    """A name above each mark, in their order, where it overlaps no other."""
    labels: list[tuple[float, float, str]] = []
    half_widths: list[float] = []
    for mark in marks:
        text = short_name(mark.name)
        wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in text)
        half_width = 0.29 * LETTER_PIXELS * (len(text) + wide + 1)
        x, y = (
            float(np.clip(mark.x, half_width, width - half_width)),
            max(mark.y - mark.radius - 3, LETTER_PIXELS),
        )
        if len(labels) < MOST_NAMES_DRAWN and all(
            abs(x - x0) > half_width + other or abs(y - y0) > LETTER_PIXELS + 2
            for (x0, y0, _), other in zip(labels, half_widths, strict=True)
        ):
            labels.append((round(x, 1), round(y, 1), text))
            half_widths.append(half_width)
    return labels
