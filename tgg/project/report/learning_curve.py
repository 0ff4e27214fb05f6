"""The picture of accuracy against rows a class."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from tgg.paper.graph.drawing import PALETTE
from tgg.paper.graph.pictures import new_figure
from tgg.project.report.figures import png


def curve_figure(lines: Mapping[str, Sequence[tuple[float, float]]], title: str = "") -> bytes:
    figure = new_figure(6.4, 4.2)
    axes = figure.add_subplot(xlabel="training rows a class", ylabel="accuracy, %", title=title)
    axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)  # Leaves a place for 0.
    for (name, points), colour, marker in zip(lines.items(), PALETTE, cycle("os^D")):
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, label=name)
    ticks = sorted({rows for points in lines.values() for rows, _ in points})
    axes.set_xticks(ticks, [f"{rows:.0f}" for rows in ticks])
    axes.legend(frameon=False)
    return png(figure)
