"""Train the network on the validation fold to make every choice, then on all training rows."""

from stages import run
from tgg.base import layout
from tgg.base.devices import choose_device
from tgg.base.files import write_json
from tgg.base.settings import Settings
from tgg.base.spreadsheet import write_csv
from tgg.classifier.classifier import Prepared, fit_classifier
from tgg.classifier.model_file import Saved, write_model
from tgg.graph.class_graph import neighbours_in
from tgg.graph.graph_file import read_graph
from tgg.network.training import CURVE_COLUMNS
from tgg.protocol.store import read_classes, read_rows
from tgg.space.stored import read_spaces


def main(settings: Settings) -> None:
    info, names, _ = read_classes(layout.DATASET)
    folds = {
        fold: Prepared(
            space,
            read_rows(layout.DUMMIES / f"{fold}.parquet", space.names),
            neighbours_in(read_graph(layout.GRAPH / f"{fold}.json")),
        )
        for fold, space in read_spaces(layout.SPACE).items()
    }
    fitted = fit_classifier(folds, settings, choose_device(settings.device))
    write_model(layout.TRAINED, Saved(names, info.encoding, fitted.classifier))
    write_json(layout.VALIDATION, fitted.validation)
    write_csv(layout.TRAINING_CURVE, CURVE_COLUMNS, fitted.curve)
    print(f"Chosen on validation: {fitted.steps} steps")


if __name__ == "__main__":
    run(main)
