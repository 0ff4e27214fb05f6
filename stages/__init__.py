"""One short script a stage: read params and inputs, call the library, write outputs."""

import gc
import os
from collections.abc import Callable
from pathlib import Path

from tgg.base.errors import plain_errors
from tgg.base.params_file import read_settings
from tgg.base.settings import Settings

# Each worker of `dvc queue` takes one core. This must be set before NumPy or torch is imported.
if Path.cwd().parent.parts[-3:] == (".dvc", "tmp", "exps"):
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def run(stage: Callable[[Settings], None]) -> None:
    with plain_errors():
        stage(read_settings())
    gc.freeze()  # Spares the exit a last collection of everything imported.
