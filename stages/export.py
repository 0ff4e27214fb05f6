"""Write the model for use: the trained one, with any rows that we held out folded back in."""

from functools import partial
from typing import Any

from stages import run
from tgg.core.base import layout
from tgg.core.base.settings import Settings
from tgg.core.data.store import read_classes, read_rows
from tgg.heads.storage.model_folder import ARRAYS, MANIFEST, ModelOutput, refuse_taught


def main(_settings: Settings, several: bool = False) -> None:
    # DVC leaves this output in place, so that a model which was taught there is never lost.
    refuse_taught(layout.MODEL)
    output = ModelOutput(layout.MODEL, force=True)
    if not len(held_out := read_rows(layout.HELD_OUT, read_classes(layout.DATASET)[1])):
        output.write({name: (layout.TRAINED / name).read_bytes() for name in (MANIFEST, ARRAYS)})
        return
    # Imported here, since it takes longer than copying a model does.
    from tgg.heads.one.build import growth
    from tgg.heads.several.build import growth as several_growth
    from tgg.heads.storage.model_file import read_model, write_model

    teach: Any = several_growth.taught if several else partial(growth.taught, as_fitted=True)
    write_model(output, teach(read_model(layout.TRAINED), None, held_out))
    print("The exported model has learned from what was held out, too")


if __name__ == "__main__":
    run(main, partial(main, several=True))
