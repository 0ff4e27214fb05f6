"""Build the class graph for both folds, and draw the final one."""

from stages import run
from tgg.base import layout
from tgg.base.settings import Settings
from tgg.graph.class_graph import Neighbours
from tgg.graph.graph_file import write_graph
from tgg.graph.pictures import draw_graph
from tgg.graph.sources import fold_graph
from tgg.protocol.store import read_classes
from tgg.space.stored import read_record, read_spaces, read_words


def main(settings: Settings) -> None:
    info, words = read_classes(layout.DATASET)[0], read_words(layout.WORDS)
    graphs = {
        fold: fold_graph(
            info, space, words, read_record(layout.SRG / fold, Neighbours), settings.graph
        )
        for fold, space in read_spaces(layout.SPACE).items()
    }
    for fold, graph in graphs.items():
        write_graph(layout.GRAPH / f"{fold}.json", graph)
    title = f"{info.name}: the class graph, from {settings.graph.kind}"
    draw_graph(layout.GRAPH / "graph.png", graphs["final"], title)


if __name__ == "__main__":
    run(main)
