"""Train the network on the validation folds to make every choice, then on all training rows."""

from functools import partial

import networkx as nx

from stages import run
from tgg.base import layout
from tgg.base.devices import choose_device
from tgg.base.files import write_json
from tgg.base.settings import Settings
from tgg.base.spreadsheet import write_csv
from tgg.classifier.fitting import Prepared, fit_classifier
from tgg.classifier.instance_graph import instance_graph
from tgg.classifier.model_file import write_model
from tgg.classifier.model_folder import ModelOutput
from tgg.classifier.notes import pile_notes
from tgg.classifier.several.growth import fit_several
from tgg.graph.class_graph import neighbours_in
from tgg.graph.graph_file import read_graph, write_graph
from tgg.network.training import CURVE_COLUMNS
from tgg.protocol.scores import rounded
from tgg.protocol.store import read_dataset, read_rows
from tgg.space.stored import read_spaces


def main(settings: Settings) -> None:
    dataset, folds = read_dataset(layout.DATASET), {}
    for fold, space in read_spaces(layout.SPACE, dataset).items():
        path = layout.DUMMIES / f"{fold}.parquet"
        dummies = partial(read_rows, path, space.names) if path.exists() else None
        graph = neighbours_in(read_graph(layout.GRAPH / f"{fold}.json"))
        folds[fold] = Prepared(space, graph, dummies)
    fitted = fit_classifier(dataset, folds, settings, choose_device(settings.device))
    write_model(ModelOutput(layout.TRAINED), fitted.classifier)
    validation = {"scores": rounded(fitted.validation), "parts": fitted.parts}
    write_json(layout.VALIDATION, validation | {"notes": fitted.notes})
    write_csv(layout.TRAINING_CURVE, CURVE_COLUMNS, fitted.curve)
    nodes = instance_graph(fitted.classifier, folds["final"].graph, settings.train.shots)
    write_graph(layout.INSTANCE_GRAPH, nodes)
    if fitted.curve:
        print(f"Chosen on validation: {fitted.steps} steps")


def several(settings: Settings) -> None:
    model = fit_several(read_dataset(layout.DATASET), settings)
    write_model(ModelOutput(layout.TRAINED), model)
    scores = {"micro_f1": model.recipe.accuracy and round(model.recipe.accuracy, 2)}
    write_json(layout.VALIDATION, {"scores": scores, "parts": [], "notes": pile_notes(model)})
    write_csv(layout.TRAINING_CURVE, CURVE_COLUMNS, [])
    write_graph(layout.INSTANCE_GRAPH, nx.Graph())
    print("The network does not apply to several labels a row: they are fitted in closed form")


if __name__ == "__main__":
    run(main, several)
