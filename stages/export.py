"""Write the model for use: the trained one, with any rows that we held out folded back in."""

import shutil

from stages import run
from tgg.base import layout
from tgg.base.files import atomic
from tgg.base.settings import Settings
from tgg.protocol.store import read_classes, read_rows


def main(settings: Settings) -> None:
    held_out = read_rows(layout.HELD_OUT, read_classes(layout.DATASET)[1])
    if not len(held_out):
        with atomic(layout.MODEL) as draft:
            shutil.copytree(layout.TRAINED, draft)
        return
    # Imported here, because the copy above needs no torch.
    from tgg.base.devices import choose_device
    from tgg.classifier.growth import taught
    from tgg.classifier.model_file import read_model, write_model

    classifier = read_model(layout.TRAINED, choose_device("cpu"))
    write_model(layout.MODEL, taught(classifier, None, held_out, as_fitted=True))
    print("The exported model has learned from what was held out, too")


if __name__ == "__main__":
    run(main)
