"""Build the class graph for every fold, and draw the final one."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_classes
from tgg.core.space.stored import read_record, read_spaces, read_words
from tgg.paper.graph.class_graph import Neighbours
from tgg.paper.graph.graph_file import write_graph
from tgg.paper.graph.pictures import draw_graph
from tgg.paper.graph.sources import fold_graph


def main(settings: Settings) -> None:
    info, words = read_classes(layout.DATASET)[0], read_words(layout.WORDS)
    from_srg = settings.graph.kind == "srg"
    if from_srg and not (layout.SRG / "model.safetensors").exists():
        raise TggError(
            "params: graph.kind is srg, but too few classes have rows. Set it to attributes."
        )
    graphs = {}
    for fold, space in read_spaces(layout.SPACE).items():
        learned = read_record(layout.SRG / fold, Neighbours) if from_srg else None
        graphs[fold] = fold_graph(info, space, words, learned, settings.graph)
    for fold, graph in graphs.items():
        write_graph(layout.GRAPH / f"{fold}.json", graph)
    title = f"{info.name}: the class graph, from {settings.graph.kind}"
    draw_graph(layout.GRAPH / "graph.png", graphs["final"], title)


if __name__ == "__main__":
    run(main, skipping("The class graph", layout.GRAPH))
