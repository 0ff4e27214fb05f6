"""`python -m benchmarks.small MODEL ROWS`: an export with 8-bit weights, beside a whole one."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

import tgg
from tgg.export.predict import Model


def main(folder: Path, rows: Path) -> None:
    model = tgg.load(folder)
    found, lines = [model.predict_proba(rows).argmax(axis=1)], []
    for small in (False, True):
        with tempfile.TemporaryDirectory() as export:
            print(*model.export(export, small=small), sep="\n")
            sizes = [
                sum(file.stat().st_size for file in Path(export).glob(f"{part}.*")) / 1e6
                for part in ("encoder", "classifier")
            ]
            exported, start = Model(Path(export)), time.process_time()
            found.append(exported.predict(rows)[0].argmax(axis=1))
        same = [100 * np.mean(found[-1] == other) for other in found[:2]]
        lines.append(["--small" if small else "whole", *sizes, time.process_time() - start, *same])
    titles = ["Encoder, MB", "Classifier, MB", "CPU-seconds", "As tgg, %", "As whole, %"]
    print(tabulate(lines, [f"{len(found[0]):,} rows", *titles], floatfmt=".1f"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
