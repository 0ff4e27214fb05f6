"""The CPU time of single commands, in this tree and beside another commit."""

import resource
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.side_by_side import Figures, in_turn, show
from benchmarks.workspace import Workspace

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Tgg = Callable[..., float]


def commands(folder: Path, against: str | None, repeats: int) -> None:
    """The text and photo parts need the `encoders` extra, and download their models."""
    commits = {"this tree": None} | ({against: against} if against else {})
    figures: Figures = defaultdict(lambda: defaultdict(list))
    for number, side in enumerate(in_turn(list(commits), repeats)):
        workspace, place = Workspace(folder / str(number), commits[side]), folder / f"{number}-data"
        workspace.environment["TGG_CACHE"] = str(place / "cache")
        place.mkdir()

        def tgg(*words: object, workspace: Workspace = workspace, place: Path = place) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            workspace.run(sys.executable, "-m", "tgg", *map(str, words), at=place)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        for measure in (_cached_text, _many_classes, _one_more_row, _sorting):
            for title, seconds in measure(tgg, place).items():
                figures[title][side].append(seconds)
    show("CPU-seconds", figures, list(commits), repeats)


def _cached_text(tgg: Tgg, place: Path) -> dict[str, float]:
    encoder = f"-Sfetch.text_encoder={TEXT_ENCODER}"
    tgg("fit", "--classes", "refund", "delivery", "card", "--text", encoder, "-o", "texts")
    (place / "one.txt").write_text("Where is my parcel?\n")
    tgg("predict", "texts", "one.txt")
    return {"predict, one cached text": tgg("predict", "texts", "one.txt")}


def _many_classes(tgg: Tgg, place: Path) -> dict[str, float]:
    random, labels = np.random.default_rng(0), np.repeat(np.arange(1_000), 5)
    rows = random.normal(size=(1_000, 64))[labels] + random.normal(size=(len(labels), 64))
    _table(rows).assign(label=[f"class {n}" for n in labels]).to_parquet(place / "classes.parquet")
    return {"fit, 1,000 classes of 5 rows": tgg("fit", "classes.parquet", "-o", "classes")}


def _one_more_row(tgg: Tgg, place: Path) -> dict[str, float]:
    random, names = np.random.default_rng(0), np.array([f"tag {n}" for n in range(20)])
    marks = random.random((11_001, len(names))) < 0.1
    rows = marks @ random.normal(size=(len(names), 64)) + random.normal(size=(len(marks), 64))
    table = _table(rows).assign(labels=[";".join(names[row]) or "none" for row in marks])
    table[:-1].to_parquet(place / "several.parquet")
    table[-1:].to_parquet(place / "one.parquet")
    tgg("fit", "several.parquet", "-o", "several")
    added = tgg("add", "several", "--examples", "one.parquet", "-o", "several")
    return {"add, one row to 11,000 with several labels": added}


def _sorting(tgg: Tgg, place: Path) -> dict[str, float]:
    """The photos are copies of one, so that encoding takes no time."""
    tgg("fit", "--classes", "sky", "grass", "-o", "photos")
    Image.new("RGB", (64, 64), "skyblue").save(sky := place / "sky.png")
    tgg("predict", "photos", sky)
    found = {}
    for count in (500, 5_000):
        (folder := place / f"in-{count}").mkdir()
        for number in range(count):
            shutil.copy(sky, folder / f"{number}.png")
        seconds = tgg("predict", "photos", folder, "--sort-into", f"out-{count}")
        found[f"--sort-into, {count:,} photos of one class"] = seconds
    return found


def _table(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows.astype(np.float32)).add_prefix("f")
