"""The pictures of a run. One whose outputs are missing, as with no training rows, is left out."""

from pathlib import Path

import numpy as np
import pandas as pd

from tgg.core.base import layout
from tgg.core.data.scores import Metrics
from tgg.core.data.store import read_rows
from tgg.core.writing.files import read_json
from tgg.paper.graph.drawing import Drawing
from tgg.paper.graph.graph_file import read_graph
from tgg.paper.graph.instance_drawing import instance_drawing
from tgg.paper.graph.pictures import drawing_beside
from tgg.project.report import figures

Picture = Drawing | bytes | None


def run_pictures(tgg: Metrics) -> dict[str, Picture]:
    curve, rounds = _table(layout.TRADE_OFF), _table(layout.SRG / "convergence.csv")
    return {
        "graph": _stored(layout.GRAPH / "graph.png"),
        "instances": _instances(),
        "clusters": _stored(layout.SRG / "clusters.png"),
        "dummies": _dummies(),
        "trade_off": figures.trade_off_figure(curve, tgg["gzsl"]) if len(curve) else None,
        "convergence": figures.convergence_figure(rounds) if len(rounds) else None,
    }


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def _stored(picture: Path) -> Picture:
    """The first release's stages wrote the PNG alone."""
    if (path := drawing_beside(picture)).exists():
        return Drawing.model_validate_json(path.read_bytes())
    return picture.read_bytes() if picture.exists() else None


def _instances() -> Picture:
    graph = read_graph(layout.INSTANCE_GRAPH) if layout.INSTANCE_GRAPH.exists() else None
    return instance_drawing(graph) if graph else None


def _dummies() -> Picture:
    """Validation classes: the synthesizer never saw their rows, and they are no test rows."""
    fold, dummies = layout.SPACE / "validation", layout.DUMMIES / "validation.parquet"
    if not (fold.exists() and dummies.exists()):
        return None
    names = read_json(fold / "names.json")
    held = read_rows(fold / "held.parquet", names)
    seen = set(pd.read_parquet(fold / "train.parquet", columns=["label"])["label"])
    held = held.take(np.array([names[label] not in seen for label in held.labels], bool))
    return figures.dummies_drawing(held, read_rows(dummies, names), names)
