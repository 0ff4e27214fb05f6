"""Fit SRG, and cluster the graph that it learns."""

from stages import run, skipping
from tgg.core.base import layout
from tgg.core.base.settings import GraphSettings, Settings
from tgg.core.data.store import read_dataset
from tgg.core.space.stored import read_spaces, read_words, write_record
from tgg.core.writing.files import write_csv, write_json
from tgg.paper.graph.pictures import draw_graph
from tgg.paper.graph.sources import fold_graph
from tgg.paper.srg.clusters import cluster_classes, disagreement
from tgg.paper.srg.fitting import can_fit_srg, fit_srg


def main(settings: Settings) -> None:
    dataset = read_dataset(layout.DATASET)
    if not can_fit_srg(dataset):
        write_csv(layout.SRG / "convergence.csv", ["round", "objective"], [])
        print("SRG is not fitted, since too few classes have rows")
        return
    spaces = read_spaces(layout.SPACE, dataset)
    srg = fit_srg(dataset, spaces, read_words(layout.WORDS), settings)
    write_record(layout.SRG / "model", srg.model)
    for fold, coefficients in srg.graphs.items():
        write_record(layout.SRG / fold, coefficients)
    write_csv(layout.SRG / "convergence.csv", ["round", "objective"], enumerate(srg.objective, 1))

    learned, names = srg.graphs["final"], dataset.names
    clusters = cluster_classes(learned, settings.reconstruct.clusters, settings.seed).tolist()
    rows = sorted(zip(clusters, names, dataset.seen.tolist(), strict=True))
    write_csv(layout.SRG / "clusters.csv", ["cluster", "class", "seen"], rows)
    graph = fold_graph(dataset.info, spaces["final"], None, learned, GraphSettings(kind="srg"))
    title = f"{dataset.info.name}: SRG's graph, coloured by cluster"
    draw_graph(layout.SRG / "clusters.png", graph, title, dict(zip(names, clusters, strict=True)))
    apart = disagreement(srg.problem)
    fit = {"lambda": srg.sparsity, "gamma": srg.gamma, "disagreement": apart, "clusters": clusters}
    write_json(layout.SRG / "fit.json", fit)
    print(f"Chosen by cross-validation: lambda {srg.sparsity}, gamma {srg.gamma}")


if __name__ == "__main__":
    run(main, skipping("SRG", layout.SRG))
