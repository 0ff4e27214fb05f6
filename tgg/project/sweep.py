"""`tgg sweep`: a grid of params as DVC experiments, and one table of them."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from time import monotonic
from typing import Any

from tgg.core.base import layout, limits
from tgg.core.base.errors import TggError, print_safely
from tgg.core.base.params_file import check_sources, read_settings
from tgg.core.base.settings import NO_SOURCE, Settings, flat
from tgg.core.writing.outputs import WRITTEN, Output
from tgg.project.comparison import FORMAT_SUFFIXES, Compared, check_format, shown
from tgg.project.report.figures import sweep_figure
from tgg.project.running import bring_up_to_date
from tgg.project.runs import experiments_here, read_runs
from tgg.project.scratch import changed_files, scratch_copy
from tgg.project.template import library_digest

Changes = dict[str, Any]


def sweep(grid: Mapping[str, Sequence[Any]], seeds: int = 1, format: str = "text") -> str:
    """Run every combination of the `grid`'s values, with so many seeds, and give their table.

    Runs that are done are not run again. The table and its curve also go to reports/sweep/.
    """
    check_format(format)
    settings = read_settings()
    check_sources(settings)
    runs, output = _runs(settings, grid, seeds), Output(layout.SWEEP, record=WRITTEN)
    output.check([f"runs.{suffix}" for suffix in FORMAT_SUFFIXES.values()] + ["curve.png"])
    bring_up_to_date(settings)
    state = _state(settings)
    names = {_name(changes, state): changes for changes in runs}
    if waiting := {name: names[name] for name in names if name not in experiments_here()}:
        with scratch_copy() as copy:
            for number, (name, changes) in enumerate(
                waiting.items(), len(names) - len(waiting) + 1
            ):
                words = ", ".join(f"{key}={shown(value)}" for key, value in changes.items())
                print_safely(
                    f"Run {number} of {len(names)}: {words}", end="", file=sys.stderr, flush=True
                )
                began = monotonic()
                try:
                    copy.run_experiment(name, changes | _absolute(settings.changed(changes)))
                finally:
                    print(f" ({monotonic() - began:.0f} s)", file=sys.stderr, flush=True)
    compared = Compared(read_runs(list(names)))
    files = {f"runs.{s}": compared.written(form).encode() for form, s in FORMAT_SUFFIXES.items()}
    varied = [key for key, values in grid.items() if len(values) > 1 and key != "seed"]
    output.write(files | {"curve.png": sweep_figure(*compared.curves(varied))})
    print(f"Wrote the table and its curve to {layout.SWEEP}", file=sys.stderr)
    return compared.written(format)


def _runs(settings: Settings, grid: Mapping[str, Sequence[Any]], seeds: int) -> list[Changes]:
    """All settings of a seed run in a row, as they share most stages. Each is checked first."""
    if not grid or not all(isinstance(v, list | tuple | range) and v for v in grid.values()):
        raise TggError("a sweep needs a param and its values, such as: -S lambda1=0,0.5,2")
    if "seed" in grid and seeds > 1:
        raise TggError("give the seeds either with --seeds or with -S seed=0,1,2. Not both.")
    values = {"seed": range(settings.seed, settings.seed + seeds), **grid}
    limits.check("the sweep", "runs", prod(map(len, values.values())), limits.SWEEP_RUNS)
    runs = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
    for changes in runs:
        check_sources(settings.changed(changes, "-S"))
    return runs


def _absolute(settings: Settings) -> Changes:
    """Paths that are relative would lead nowhere in a copy."""
    paths = ("source", "words.source", "fetch.image_encoder", "fetch.text_encoder")
    given = {key: value for key, value in flat(settings.model_dump()).items() if key in paths}
    local = {k: Path(v) for k, v in given.items() if v != NO_SOURCE and os.path.exists(v)}  # noqa: PTH110
    return {key: path.absolute().as_posix() for key, path in local.items()}


def _state(settings: Settings) -> str:
    """A digest of what runs read, so that none is taken as done after a change."""
    state = hashlib.sha256(f"{library_digest()} {settings.model_dump_json()}".encode())
    for path in changed_files():
        if path.suffix != ".lock" and path.parts[0] not in (layout.DATA.name, "metrics"):
            state.update(bytes(path) + (path.read_bytes() if path.is_file() else b""))
    for root in map(Path, _absolute(settings).values()):
        for path in filter(Path.is_file, [root, *sorted(root.rglob("*"))]):
            state.update(ascii((str(path), path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return state.hexdigest()


def _name(changes: Changes, state: str) -> str:
    digest = hashlib.sha256(f"{state} {json.dumps(changes, sort_keys=True)}".encode()).hexdigest()
    return f"sweep-{digest[:6]}"
