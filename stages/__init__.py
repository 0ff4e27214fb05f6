"""One short script a stage: read params and inputs, call the library, write outputs."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import plain_errors
from tgg.core.base.params_file import read_settings
from tgg.core.base.settings import Settings
from tgg.core.base.tracking import tracked_only
from tgg.core.writing.files import read_json, write_json

# Each worker of `dvc queue` takes one core. This must be set before NumPy or torch is imported.
if Path.cwd().parent.parts[-3:] == (".dvc", "tmp", "exps"):
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# NumPy, SciPy and torch each have threads, and idle ones that spin take cores from the others.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
# Importing torch makes a million objects and no garbage, so collecting often only costs time.
gc.set_threshold(200_000)
# glibc hands freed arrays back to the system at once, which must then clear their pages again.
if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
    mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD: keep this many free bytes.
    mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD: reuse arrays of up to this many.


Stage = Callable[[Settings], None]


def run(stage: Stage, several: Stage | None = None) -> None:
    """Run a stage with the project's params, or `several` on data with several labels a row."""
    with plain_errors():
        # DVC has cleared the stage's outputs, so what an interruption leaves there is ours.
        if name := os.environ.get("DVC_STAGE", "").rpartition(":")[2]:
            layout.ENDED.mkdir(parents=True, exist_ok=True)
            (layout.ENDED / name).unlink(missing_ok=True)
            (layout.STARTED / name).touch()
        settings = read_settings()
        if name:
            settings = tracked_only(settings, os.environ["DVC_STAGE"])
        has_several = several and read_json(layout.DATASET / "info.json")["encoding"].get("several")
        (several if several and has_several else stage)(settings)
        if name:
            (layout.ENDED / name).touch()
    gc.freeze()  # Spares the exit a last collection of everything imported.


def skipping(what: str, *folders: Path, nulls: Mapping[Path, object] | None = None) -> Stage:
    """Make a stage that only writes empty outputs, which DVC needs even where it does not apply."""

    def skip(_settings: Settings) -> None:
        for folder in folders:  # DVC warns of an empty one.
            write_json(folder / "skipped.json", None)
        for path, content in (nulls or {}).items():
            write_json(path, content)
        print(f"{what} does not apply to several labels a row")

    return skip
