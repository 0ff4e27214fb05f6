"""A readable piece of the instance graph: a few classes in a ring, with their names outside it."""

from collections import Counter

import networkx as nx
import numpy as np

from tgg.paper.graph.drawing import (
    EDGES_DRAWN,
    LETTER_PIXELS,
    NEUTRAL,
    SEEN,
    UNSEEN,
    Drawing,
    Mark,
    Shape,
    colour_of,
    heaviest,
    short_name,
)

CLASSES_SHOWN = 6
WIDTH, HEIGHT, RING_RADII, CLASS_RADIUS = 640, 480, np.array([220, 165]), 46
SHAPE_OF_KIND: dict[str, Shape] = {"prototype": "diamond", "row": "circle", "dummy": "cross"}
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def instance_drawing(graph: nx.DiGraph) -> Drawing:
    """Draw a few classes, each as a spiral of its nodes round its prototype."""
    classes = {node: str(name) for node, name in graph.nodes(data="class")}
    names, marks, labels, nodes = _classes_to_show(graph, classes), [], [], []
    for at, name in enumerate(names):
        members = [node for node in graph if classes[node] == name]
        members.sort(key=lambda node: graph.nodes[node]["kind"] != "prototype")
        angle, turns = 2 * np.pi * at / len(names), np.arange(len(members))
        x, y = np.array([WIDTH, HEIGHT]) / 2 + RING_RADII * [np.sin(angle), -np.cos(angle)]
        spiral = CLASS_RADIUS * np.sqrt(turns / len(members)) * np.exp(1j * GOLDEN_ANGLE * turns)
        size = float(np.clip(0.3 * CLASS_RADIUS / np.sqrt(len(members)), 1.3, 4.5))
        for node, place in zip(members, (x + 1j * y + spiral).round(1).tolist(), strict=True):
            about = graph.nodes[node]
            radius = round(size + 1.5 * (about["kind"] == "prototype"), 1)
            colour = colour_of(about.get("seen", True))
            marks.append(
                Mark(place.real, place.imag, radius, colour, SHAPE_OF_KIND[about["kind"]], name)
            )
        beyond = -CLASS_RADIUS - 8 if y <= HEIGHT / 2 else CLASS_RADIUS + 5 + LETTER_PIXELS
        labels.append((round(x, 1), round(y + beyond, 1), short_name(name)))
        nodes += members
    shown, number = graph.subgraph(nodes), {node: at for at, node in enumerate(nodes)}
    edges = (edge for node in nodes for edge in heaviest(shown, node)[:EDGES_DRAWN])
    lines = {(min(pair := (number[one], number[other])), max(pair)) for one, other, _ in edges}
    kind = "learned" if graph.graph.get("learned", True) else "plain cosines, as the network is off"
    legend = [(NEUTRAL, shape, name) for name, shape in SHAPE_OF_KIND.items()]
    every = graph.graph.get("all_nodes", len(graph))
    return Drawing(
        title=f"{len(nodes):,} of its {every:,} nodes are shown. The edges are {kind}",
        width=WIDTH,
        height=HEIGHT,
        marks=marks,
        lines=sorted(lines),
        labels=labels,
        legend=[*legend, (SEEN, "circle", "seen"), (UNSEEN, "circle", "unseen")],
    )


def _classes_to_show(graph: nx.DiGraph, classes: dict[object, str]) -> list[str]:
    """An unseen class if there is one, and in turn those with the most edges to the ones before."""
    between: dict[str, Counter[str]] = {name: Counter() for name in classes.values()}
    for node in graph:
        for one, other, _ in heaviest(graph, node)[:EDGES_DRAWN]:
            if classes[one] != classes[other]:
                between[classes[one]][classes[other]] += 1
                between[classes[other]][classes[one]] += 1
    unseen = {classes[node] for node, seen in graph.nodes(data="seen") if seen is False}
    names = [max(between, key=lambda name: (name in unseen, between[name].total()))]
    while len(names) < min(CLASSES_SHOWN, len(between)):
        others = (name for name in between if name not in names)
        names.append(max(others, key=lambda name: sum(between[shown][name] for shown in names)))
    return names
