"""Pictures of class graphs, as PNG files."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import matplotlib
import networkx as nx
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.ft2font import FT2Font

from tgg.core.writing.files import atomic, write_text
from tgg.paper.graph.drawing import LETTER_PIXELS, Drawing, class_drawing

DPI, FONT, HEADING_PIXELS = 110, "DejaVu Sans", 40
LEAST_WIDTH_PIXELS = 760  # Room for the title and the legend.
PLAIN_STYLES = ("Regular", "Book")
MARKERS = {"circle": "o", "diamond": "D"}


def new_figure(width: float, height: float) -> Figure:
    matplotlib.rcParams["text.parse_math"] = False  # Class names are text, dollar signs and all.
    figure = Figure((width, height), dpi=DPI)
    FigureCanvasAgg(figure)
    return figure


def drawing_beside(picture: Path) -> Path:
    return picture.with_suffix(".drawing.json")


def draw_graph(
    path: Path, graph: nx.DiGraph, title: str, clusters: Mapping[str, int] | None = None
) -> None:
    """Write the PNG, and the drawing itself, whose names a browser can set in any script."""
    drawing = class_drawing(graph, title, clusters)
    write_text(drawing_beside(path), drawing.model_dump_json())
    with atomic(path) as draft:
        graph_figure(drawing).savefig(draft, format="png", metadata={"Software": None})


def graph_figure(drawing: Drawing) -> Figure:
    """Plot a drawing. A name that no installed font can show is left off."""
    families, missing = _fonts_for(drawing.title + "".join(text for *_, text in drawing.labels))
    width = max(drawing.width, LEAST_WIDTH_PIXELS)
    figure = new_figure(width / 100, (drawing.height + HEADING_PIXELS) / 100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(drawing.height, -HEADING_PIXELS))
    axes.axis("off")
    lines = [[drawing.marks[end][:2] for end in line] for line in drawing.lines]
    axes.add_collection(LineCollection(lines, colors="#c9ced6", linewidths=0.6, zorder=1))
    for colour, shape, label in drawing.legend:
        if marks := [mark for mark in drawing.marks if mark.shape == shape]:
            x, y, radii, colours, *_ = zip(*marks, strict=True)
            axes.scatter(x, y, 2 * radii[0] ** 2, colours, marker=MARKERS[shape], zorder=2)
        axes.scatter([], [], color=colour, marker=MARKERS[shape], label=label)
    figure.legend(loc="upper right", ncols=2, frameon=False)
    title = "".join(letter for letter in drawing.title if letter not in missing)
    axes.text(20, -15, title, size=12, family=families)
    for left, top, text in drawing.labels:
        if missing.isdisjoint(text):
            axes.text(left, top, text, ha="center", size=0.68 * LETTER_PIXELS, family=families)
    return figure


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Installed families that between them have the letters of `text`, and the letters left."""
    families = [FONT]
    missing = _lacking(get_font(findfont(FontProperties(family=families))), set(text))
    # matplotlib's own list of fonts lacks any that were installed after it was first used.
    paths = findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Sans" not in path, path)):
        with suppress(OSError, RuntimeError, ValueError):  # Damaged, or made of bitmaps.
            font = get_font(path)
            if font.style_name in PLAIN_STYLES and (left := _lacking(font, missing)) != missing:
                fontManager.addfont(path)
                families, missing = [*families, font.family_name], left
        if not missing:
            break
    return families, missing


def _lacking(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
