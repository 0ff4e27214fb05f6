"""Train the network on the validation fold to make every choice, then on all training rows."""

from stages import run
from tgg import layout
from tgg.class_graph import neighbours_in
from tgg.classifier import Prepared, fit_classifier
from tgg.datasets.store import read_classes, read_rows
from tgg.devices import choose_device
from tgg.files import write_json
from tgg.graph_file import read_graph
from tgg.model_file import Saved, write_model
from tgg.network.training import CURVE_COLUMNS
from tgg.settings import Settings
from tgg.spreadsheet import write_csv
from tgg.stored import read_spaces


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
