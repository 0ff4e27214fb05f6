"""Time and memory as the data grows, on generated data."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

import tgg
from benchmarks.generated import CUB, IMAGENET, SUN, Shape, write_generated
from benchmarks.workspace import Run, Workspace, show
from tgg.core.base import layout
from tgg.core.data.rows import numbered_features
from tgg.core.data.store import write_matrix
from tgg.core.writing.files import read_json
from tgg.web.current_round import CurrentRound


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
        for name, output in (("predict", "out.parquet"), ("count", "counts")):
            command = ["-m", "tgg", name, str(layout.TRAINED), str(path), "-o", output]
            run = workspace.run(str(workspace.python), *command)
            timings.append((f"{name}, {count:,} rows", run.seconds, run.peak))
    print(f"\nOn generated rows of {shape.features} columns")
    show(timings)


def pile(folder: Path) -> None:
    """`tgg next` on a large pile, and the wait between the labelling page's rounds."""
    workspace, random = Workspace(folder), np.random.default_rng(0)
    means, columns = random.standard_normal((80, 768), np.float32), numbered_features(768)
    labels = random.integers(len(means), size=100_000)
    rows = means[labels] + 4 * random.standard_normal((len(labels), len(columns)), np.float32)
    vectors = means + 2 * random.standard_normal(means.shape, np.float32)
    names = {"name": pa.array([f"kind {number}" for number in range(len(means))])}
    write_matrix(folder / "names/classes.parquet", names, vectors, columns)
    write_matrix(folder / "pile.parquet", {"id": pa.array(np.arange(len(rows)))}, rows, columns)
    model, timings = str(folder / "model"), []
    for name, *more in (
        ["fit", str(folder / "names"), "-o", model, "--unlabelled"],
        ["next", model],
    ):
        run = workspace.run(
            str(workspace.python), "-m", "tgg", name, *more, f"{folder}/pile.parquet"
        )
        timings.append((f"tgg {name}", run.seconds, run.peak))
    print(f"\nA generated pile of {len(rows):,} rows of {len(columns)} columns")
    show(timings)
    current_round, waits = CurrentRound(tgg.Labelling(model, rows[:5_000])), []
    for number in range(1, 13):
        shown = [row for group in current_round.state()["groups"] for row in group["rows"]]
        current_round.labelling.answer(
            {row["key"]: f"kind {labels[int(row['id']) - 1]}" for row in shown}
        )
        start = time.perf_counter()
        current_round.advance(number)
        current_round.state()
        waits.append(time.perf_counter() - start)
        time.sleep(5)  # No person is as quick as this.
    current_round.close()
    print(f"With 5,000 rows, the next round took {min(waits):.1f} to {max(waits):.1f} seconds")
