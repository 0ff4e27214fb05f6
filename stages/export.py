"""Write the model for use: the trained one, with any rows that we held out folded back in."""

from stages import run
from tgg.base import layout
from tgg.base.settings import Settings
from tgg.classifier.model_folder import ARRAYS, MANIFEST, ModelOutput, refuse_taught
from tgg.protocol.store import read_classes, read_rows


def main(settings: Settings) -> None:
    # DVC leaves this output in place, so that a model which was taught there is never lost.
    refuse_taught(layout.MODEL)
    output = ModelOutput(layout.MODEL, force=True)
    held_out = read_rows(layout.HELD_OUT, read_classes(layout.DATASET)[1])
    if not len(held_out):
        output.write({name: (layout.TRAINED / name).read_bytes() for name in (MANIFEST, ARRAYS)})
        return
    # Imported here, because the copy above needs no torch.
    from tgg.base.devices import choose_device
    from tgg.classifier.growth import taught
    from tgg.classifier.model_file import read_model, write_model

    classifier = read_model(layout.TRAINED, choose_device("cpu"))
    write_model(output, taught(classifier, None, held_out, as_fitted=True))
    print("The exported model has learned from what was held out, too")


if __name__ == "__main__":
    run(main)
