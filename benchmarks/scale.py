"""Time and memory as the data grows, on generated data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.generated import CUB, IMAGENET, SUN, Shape, write_generated
from benchmarks.workspace import Run, Workspace, show
from tgg.base import layout
from tgg.base.files import read_json
from tgg.protocol.dataset import numbered_features
from tgg.protocol.store import write_matrix


def cold_run(folder: Path, title: str, shape: Shape) -> Run:
    workspace, source = Workspace(folder), write_generated(folder / "generated", shape)
    run = workspace.experiment(dataset="generated", source=source)
    metrics = read_json(workspace.folder / layout.TGG_METRICS)
    print(f"\n{title}: zsl {metrics['zsl']:.1f}, hm {metrics['gzsl']['hm']:.1f}")
    show([*run.pythons, ("dvc exp run, in all", run.seconds, run.peak)])
    return run


def rows(folder: Path) -> None:
    few = cold_run(folder / "1", "Generated data of CUB's shape", CUB)
    tenfold = replace(CUB, seen_rows=10 * CUB.seen_rows, unseen_rows=10 * CUB.unseen_rows)
    many = cold_run(folder / "10", "The same with ten times the rows", tenfold)
    print(f"Ten times the rows: {many.seconds / few.seconds:.1f} times the time, ", end="")
    print(f"{many.peak / few.peak:.1f} times the memory")


def sun(folder: Path) -> None:
    cold_run(folder, "Generated data of SUN's shape", SUN)


def imagenet(folder: Path) -> None:
    cold_run(folder, "Generated data of ImageNet's shape", IMAGENET)


def stream(folder: Path) -> None:
    shape, workspace = replace(CUB, features=128), Workspace(folder)
    source = write_generated(folder / "generated", shape)
    workspace.experiment("train", dataset="generated", source=source)
    timings = []
    for count in (250_000, 1_000_000):
        table = np.random.default_rng(0).standard_normal((count, shape.features), np.float32)
        path, ids = folder / "rows.parquet", pa.array(np.arange(count))
        write_matrix(path, {"id": ids}, table, numbered_features(shape.features))
        command = ["-m", "tgg", "predict", str(layout.TRAINED), str(path), "-o", "out.parquet"]
        run = workspace.run(str(workspace.python), *command)
        timings.append((f"{count:,} rows", run.seconds, run.peak))
    print(f"\ntgg predict, on generated rows of {shape.features} columns")
    show(timings)
