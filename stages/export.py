"""Write the model for use: the trained one, with any rows that we held out folded back in."""

from collections.abc import Callable
from functools import partial

from stages import run
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_classes, read_rows
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.build import growth
from tgg.heads.several.build import growth as several_growth
from tgg.heads.storage.model_file import read_model, write_model
from tgg.heads.storage.model_folder import ARRAYS, MANIFEST, ModelOutput, refuse_taught


def export(teach: Callable[..., Classifier], _settings: Settings) -> None:
    # DVC leaves this output in place, so that a model which was taught there is never lost.
    refuse_taught(layout.MODEL)
    output = ModelOutput(layout.MODEL, force=True)
    if len(held_out := read_rows(layout.HELD_OUT, read_classes(layout.DATASET)[1])):
        write_model(output, teach(read_model(layout.TRAINED), None, held_out))
        print("The exported model has learned from what was held out, too")
    else:
        output.write({name: (layout.TRAINED / name).read_bytes() for name in (MANIFEST, ARRAYS)})


if __name__ == "__main__":
    as_fitted = partial(growth.taught, as_fitted=True)
    run(partial(export, as_fitted), partial(export, several_growth.taught))
