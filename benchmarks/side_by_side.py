"""Two things timed in turn in one run, since times from two machines cannot be compared."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from benchmarks.generated import CUB, write_generated
from benchmarks.workspace import ROOT, Run, Workspace, real_data
from tgg.core.base import layout
from tgg.core.writing.files import read_json

PARTS = ("cold", "lambda1", "predict")
# For each measure and each side, one figure a repeat.
Figures = dict[str, dict[str, list[float]]]


def pipeline(folder: Path, parts: Collection[str], against: str | None, repeats: int) -> None:
    """Every part needs the cold run, so those that are asked for together share it."""
    dataset, source = "CUB", real_data("xlsa17")
    if source is None:
        dataset, source = "generated", write_generated(folder / "generated", CUB)
    commits = {"this tree": None} | ({against: against} if against else {})
    figures: Figures = defaultdict(lambda: defaultdict(list))

    def record(side: str, title: str, run: Run) -> None:
        figures[f"{title}, s"][side].append(run.seconds)
        figures[f"{title}, peak GB"][side].append(run.peak / 1e9)
        for name, seconds, _ in run.pythons:
            figures[f"{title}: {name.removeprefix('stages.')}, s"][side].append(seconds)

    for number, side in enumerate(in_turn(list(commits), repeats)):
        workspace = Workspace(folder / str(number), commits[side])
        cold = workspace.experiment(dataset=dataset, source=source)
        metrics = read_json(workspace.folder / layout.TGG_METRICS)
        figures["zsl"][side].append(metrics["zsl"])
        figures["hm"][side].append(metrics["gzsl"]["hm"])
        if "cold" in parts:
            record(side, "Cold run", cold)
        if "predict" in parts:
            rate = workspace.run(sys.executable, str(ROOT / "benchmarks/predict_rate.py"))
            figures["Rows predicted a second"][side].append(float(rate.output))
        if "lambda1" in parts:
            record(side, "lambda1=0.3", workspace.experiment(lambda1=0.3))
    data = "CUB" if dataset == "CUB" else "generated data of CUB's shape"
    show(f"dvc exp run, on {data}", figures, list(commits), repeats)


def fit(folder: Path, repeats: int) -> None:
    if (source := real_data("grocery-siglip")) is None:
        print("\nfit: left out, since TGG_DATASETS names no folder that holds grocery-siglip")
        return
    workspace, tgg = Workspace(folder), [sys.executable, "-m", "tgg"]
    figures: Figures = {"seconds": defaultdict(list)}
    for number, side in enumerate(in_turn(["tgg fit", "tgg run"], repeats)):
        place = folder / str(number)
        if side == "tgg fit":
            run = workspace.run(*tgg, "fit", str(source), "-o", str(place))
        else:
            workspace.run(*tgg, "init", str(place), "--source", str(source))
            run = workspace.run(*tgg, "run", at=place)
        figures["seconds"][side].append(run.seconds)
    show("On grocery-siglip", figures, ["tgg fit", "tgg run"], repeats)


def in_turn(sides: Sequence[str], repeats: int) -> Iterator[str]:
    """Forwards, then backwards, so that a drift in the machine's speed favours neither."""
    for repeat in range(repeats):
        yield from reversed(sides) if repeat % 2 else sides


def show(title: str, figures: Figures, sides: list[str], repeats: int) -> None:
    rows = []
    for measure, found in figures.items():
        medians = [statistics.median(found[side]) if side in found else None for side in sides]
        ratio = medians[0] / medians[1] if len(medians) == 2 and medians[0] and medians[1] else None
        rows.append([measure, *medians, *[ratio] * (len(sides) - 1)])
    print(f"\n{title}; " + (f"medians of {repeats}" if repeats > 1 else "one run"))
    print(tabulate(rows, ["", *sides, *["ratio"] * (len(sides) - 1)], floatfmt=",.2f"), flush=True)
