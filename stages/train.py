"""Train the network on the validation folds to make every choice, then on all training rows."""

from functools import partial

import networkx as nx

from stages import run
from tgg.core.base import layout
from tgg.core.base.devices import choose_device
from tgg.core.base.settings import CURVE_COLUMNS, Settings
from tgg.core.data.scores import rounded
from tgg.core.data.store import read_dataset, read_rows
from tgg.core.space.stored import read_spaces
from tgg.core.writing.files import write_csv, write_json
from tgg.heads.one.build.fitting import Prepared, fit_classifier
from tgg.heads.one.build.instance_graph import instance_graph
from tgg.heads.several.build import growth as several_growth
from tgg.heads.storage.model_file import write_model
from tgg.heads.storage.model_folder import ModelOutput
from tgg.paper.graph.class_graph import neighbours_in
from tgg.paper.graph.graph_file import read_graph, write_graph


def main(settings: Settings) -> None:
    dataset, folds = read_dataset(layout.DATASET), {}
    for fold, space in read_spaces(layout.SPACE, dataset).items():
        path = layout.DUMMIES / f"{fold}.parquet"
        dummies = partial(read_rows, path, space.names) if path.exists() else None
        graph = neighbours_in(read_graph(layout.GRAPH / f"{fold}.json"))
        folds[fold] = Prepared(space, graph, dummies)
    fitted = fit_classifier(
        dataset, folds, settings, choose_device(settings.device), keep_loser=True
    )
    write_model(ModelOutput(layout.TRAINED), fitted.classifier)
    if (network := fitted.network).loser:
        write_model(ModelOutput(layout.NETWORK), network.loser)
    losses = {name: float(f"{value:.5g}") for name, value in network.losses.items()}
    scores = {"scores": rounded(fitted.validation), "parts": fitted.parts, "notes": fitted.notes}
    write_json(layout.VALIDATION, {**scores, "losses": losses, "network_offset": network.offset})
    write_csv(layout.TRAINING_CURVE, [*CURVE_COLUMNS, *settings.train.losses], network.curve)
    nodes = instance_graph(fitted.classifier, folds["final"].graph, settings.train.shots)
    write_graph(layout.INSTANCE_GRAPH, nodes)
    if network.curve:
        print(f"Chosen on validation: {network.steps} steps")


def several(settings: Settings) -> None:
    fitted = several_growth.fit(read_dataset(layout.DATASET), settings)
    write_model(ModelOutput(layout.TRAINED), fitted.classifier)
    scores = {name: score and round(score, 2) for name, score in fitted.validation.items()}
    write_json(layout.VALIDATION, {"scores": scores, "parts": [], "notes": fitted.notes})
    write_csv(layout.TRAINING_CURVE, CURVE_COLUMNS, [])
    write_graph(layout.INSTANCE_GRAPH, nx.Graph())
    print("The network does not apply to several labels a row: they are fitted in closed form")


if __name__ == "__main__":
    run(main, several)
