"""`python -m benchmarks [PART ...]`. TGG_DATASETS may name a folder that holds xlsa17."""

import os
import platform
import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from tabulate import tabulate

from benchmarks import yardstick
from benchmarks.generated import Shape, write_generated
from benchmarks.workspace import Timing, Workspace
from tgg.api.model import load
from tgg.base import layout
from tgg.base.files import read_json
from tgg.protocol.dataset import numbered_features
from tgg.protocol.store import read_dataset, read_rows, write_matrix
from tgg.protocol.summary import data_label

CUB = Shape(150, 50, 59, 59, 1_000, 312)
SUN = Shape(645, 72, 20, 20, 2_048, 102)
IMAGENET = Shape(1_000, 20_000, 100, 5, 2_048, 500)


def cold_run(folder: Path, title: str, source: Path | Shape) -> tuple[Workspace, float, int]:
    """Run every stage from nothing. Returns the seconds, and the largest stage's bytes."""
    if isinstance(source, Shape):
        workspace = Workspace(folder, "generated", write_generated(folder / "generated", source))
    else:
        workspace = Workspace(folder, "CUB", source)
    seconds, stages = workspace.dvc("repro")
    peak = max(size for *_, size in stages)
    metrics = read_json(workspace.folder / layout.TGG_METRICS)
    print(f"\n{title}: zsl {metrics['zsl']:.1f}, hm {metrics['gzsl']['hm']:.1f}")
    show([*stages, ("dvc repro, in all", seconds, peak)])
    return workspace, seconds, peak


def show(timings: list[Timing]) -> None:
    rows = [(name.removeprefix("stages."), seconds, size / 1e9) for name, seconds, size in timings]
    print(tabulate(rows, ["", "seconds", "peak GB"], floatfmt=("", ".1f", ".2f")), flush=True)


def speed(folder: Path) -> None:
    real = Path(os.environ.get("TGG_DATASETS", folder)) / "xlsa17"
    if real.exists():
        workspace, seconds, _ = cold_run(folder, "CUB", real)
    else:
        workspace, seconds, _ = cold_run(folder, "Generated data of CUB's shape", CUB)
    dataset = read_dataset(workspace.folder / layout.DATASET)
    print(f"Data: {data_label(dataset.info)}")
    workspace.commit()
    again, _ = workspace.dvc("exp", "run", "-S", "lambda1=0.3")
    print(f"dvc exp run -S lambda1=0.3: {again:.1f} s")
    model = load(workspace.folder / layout.MODEL, "cpu")
    test = read_rows(workspace.folder / layout.TEST, dataset.names).features
    rows = np.resize(test, (40_000, test.shape[1]))
    rate = len(rows) / yardstick.seconds_each(lambda: model.predict(rows), 3)
    print(f"Prediction with a loaded model, on the CPU: {rate:,.0f} rows a second")
    count, width = dataset.train.features.shape
    slow, steps = yardstick.extrapolated_seconds(count, width, dataset.descriptions.shape[1])
    print(
        f"Yardstick, a WGAN-GP of f-CLSWGAN's size on these features: {slow:,.0f} s on the CPU, "
        f"extrapolated from 15 steps to {steps:,}; {slow / seconds:.0f} times the whole pipeline"
    )


def rows(folder: Path) -> None:
    _, seconds, peak = cold_run(folder / "1", "Generated data of CUB's shape", CUB)
    tenfold = replace(CUB, seen_rows=10 * CUB.seen_rows, unseen_rows=10 * CUB.unseen_rows)
    _, more_seconds, more_peak = cold_run(
        folder / "10", "The same with ten times the rows", tenfold
    )
    print(f"Ten times the rows: {more_seconds / seconds:.1f} times the time, ", end="")
    print(f"{more_peak / peak:.1f} times the memory")


def sun(folder: Path) -> None:
    cold_run(folder, "Generated data of SUN's shape", SUN)


def imagenet(folder: Path) -> None:
    cold_run(folder, "Generated data of ImageNet's shape", IMAGENET)


def stream(folder: Path) -> None:
    shape = replace(CUB, features=128)
    workspace = Workspace(folder, "generated", write_generated(folder / "generated", shape))
    workspace.dvc("repro", "train")
    timings = []
    for count in (250_000, 1_000_000):
        table = np.random.default_rng(0).standard_normal((count, shape.features), np.float32)
        path, ids = folder / "rows.parquet", pa.array(np.arange(count))
        write_matrix(path, {"id": ids}, table, numbered_features(shape.features))
        command = ["-m", "tgg", "predict", str(layout.TRAINED), str(path), "-o", "out.parquet"]
        _, [(_, seconds, peak)] = workspace.run(str(workspace.python), *command)
        timings.append((f"{count:,} rows", seconds, peak))
    print(f"\ntgg predict, on generated rows of {shape.features} columns")
    show(timings)


def main() -> None:
    parts = {part.__name__: part for part in (speed, rows, sun, stream, imagenet)}
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)} or all; speed by default")
    asked = parser.parse_args().parts or ["speed"]
    if unknown := set(asked) - {*parts, "all"}:
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, "
        f"{yardstick.gigaflops():.0f} GFLOP/s in float32 matrix products"
    )
    for name in parts if "all" in asked else asked:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


main()
