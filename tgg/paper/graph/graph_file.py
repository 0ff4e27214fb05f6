"""Class graphs as node-link JSON, which networkx opens."""

import json
from pathlib import Path

import networkx as nx

from tgg.core.writing.files import read_json, write_text


def write_graph(path: Path, graph: nx.DiGraph) -> None:
    write_text(path, json.dumps(nx.node_link_data(graph, edges="edges")))


def read_graph(path: Path) -> nx.DiGraph:
    return nx.node_link_graph(read_json(path), edges="edges")
