"""One short script a stage: read params and inputs, call the library, write outputs."""

import gc
import os
from collections.abc import Callable
from pathlib import Path

from tgg.base import layout
from tgg.base.errors import plain_errors
from tgg.base.params_file import read_settings
from tgg.base.settings import Settings

# Each worker of `dvc queue` takes one core. This must be set before NumPy or torch is imported.
if Path.cwd().parent.parts[-3:] == (".dvc", "tmp", "exps"):
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# NumPy, SciPy and torch each have threads, and idle ones that spin take cores from the others.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
# Importing torch makes a million objects and no garbage, so collecting often only costs time.
gc.set_threshold(200_000)


def run(stage: Callable[[Settings], None]) -> None:
    with plain_errors():
        # DVC has cleared the stage's outputs, so what an interruption leaves there is ours.
        if name := os.environ.get("DVC_STAGE"):
            layout.STARTED.mkdir(parents=True, exist_ok=True)
            (layout.STARTED / name.rpartition(":")[2]).touch()
        stage(read_settings())
    gc.freeze()  # Spares the exit a last collection of everything imported.
