"""`python -m benchmarks.shipping MODEL TABLE`: a model of texts as an export, and as a service."""

import io
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests
from tabulate import tabulate

import tgg
from benchmarks.encoding import from_cold, processor
from tgg.export.predict import Model

CLIENTS, REQUESTS = 16, 640
SERVER = (
    "import sys, tgg, tgg.web.prediction_queue as queue; queue.MOST_ROWS_IN_BATCH = {}; "
    "tgg.serve(sys.argv[1], port=0)"
)


def installed(folder: Path, export: Path) -> tuple[str, float]:
    """The Python of a new environment with the export's requirements, and the megabytes of both."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python, needs = str(folder / "bin/python"), export / "requirements.txt"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-qr", needs]
    subprocess.run(list(map(str, install)), check=True, capture_output=True)
    files = [path for top in (folder / "lib", export) for path in top.rglob("*") if path.is_file()]
    return python, sum(path.stat().st_size for path in files) / 1e6


def milliseconds(predict: Callable[[list[str]], Any], texts: list[str]) -> float:
    seconds = []
    for text in texts:
        start = time.perf_counter()
        predict([text])
        seconds.append(time.perf_counter() - start)
    return 1_000 * float(np.median(seconds))


def exported(folder: Path, model: Path, table: Path, texts: list[str]) -> None:
    (ours := tgg.load(model, cache=False)).export(export := folder / "export")
    python, size = installed(folder / "environment", export)
    script = [python, str(export / "predict.py")]
    printed = subprocess.run([*script, table], check=True, capture_output=True).stdout
    same = (pd.read_csv(io.BytesIO(printed))["prediction"] == ours.predict(table)).mean()
    (one := folder / "one.txt").write_text(texts[0])
    commands = [[sys.executable, "-m", "tgg", "predict", str(model), str(one)], [*script, str(one)]]
    seconds, peak = from_cold(folder, commands).T
    each = [milliseconds(model.predict, texts[:200]) for model in (ours, Model(export))]
    rows = [["first answer, s", *seconds], ["peak MB", *peak / 1e6], ["one text, ms", *each]]
    print(tabulate(rows, [processor(), "tgg", "the export"], floatfmt=".1f"))
    print(f"Installed, the export takes {size:.0f} MB. {same:.2%} of its answers are the same.\n")


def served(model: Path, texts: list[str], at_once: int) -> list[float]:
    """Requests a second, and their median and 95th percentile in milliseconds."""
    line = [sys.executable, "-c", SERVER.format(at_once), str(model)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        url = process.stdout.readline().split()[-1] + "predict"

        def client(share: list[str]) -> list[float]:
            with requests.Session() as session:
                responses = [session.post(url, json={"texts": [text]}) for text in share]
            assert all(response.ok for response in responses)
            return [response.elapsed.total_seconds() for response in responses]

        try:
            with ThreadPoolExecutor(CLIENTS) as pool:
                start, shares = time.perf_counter(), (texts[at::CLIENTS] for at in range(CLIENTS))
                waits = np.concatenate(list(pool.map(client, shares)))
            return [
                len(waits) / (time.perf_counter() - start),
                *1e3 * np.quantile(waits, [0.5, 0.95]),
            ]
        finally:
            process.kill()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path, help='a CSV with a column "text"')
    options = parser.parse_args()
    texts = pd.read_csv(options.table)["text"].sample(frac=1, random_state=0).tolist()[:REQUESTS]
    with tempfile.TemporaryDirectory() as workspace:
        exported(Path(workspace), options.model, options.table, texts)
    ways = {"one at a time": 1, "waiting requests together": 64}
    rows = [[way, *served(options.model, texts, count)] for way, count in ways.items()]
    print(tabulate(rows, [f"{CLIENTS} clients", "a second", "median ms", "95%"], floatfmt=".0f"))
