"""Write the model for use: the trained one, with any rows that we held out folded back in."""

import shutil
from dataclasses import replace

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
    from tgg.classifier.growth import Lesson, taught
    from tgg.classifier.model_file import read_model, write_model

    saved = read_model(layout.TRAINED, choose_device("cpu"))
    lesson = Lesson(len(saved.names), rows=held_out, insist=False)
    write_model(layout.MODEL, replace(saved, classifier=taught(saved.classifier, lesson)))
    print(f"Folded {len(held_out):,} held-out rows back into the model")


if __name__ == "__main__":
    run(main)
