"""A throwaway copy of the working tree or of a commit, in which every stage is timed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

ROOT = Path(__file__).resolve().parent.parent
Timing = tuple[str, float, int]


@dataclass(frozen=True)
class Run:
    """`pythons` has the name, seconds and peak bytes of each Python that a command ran."""

    seconds: float
    pythons: list[Timing]
    output: str

    @property
    def peak(self) -> int:
        return max(size for *_, size in self.pythons)


class Workspace:
    def __init__(self, folder: Path, commit: str | None = None) -> None:
        self.folder, self.log = folder / "project", folder / "times.jsonl"
        self.folder.mkdir(parents=True)
        timed = shlex.join([sys.executable, str(ROOT / "benchmarks/timed.py"), str(self.log)])
        self.python = folder / "python"
        self.python.write_text(f'#!/bin/sh\nexec {timed} "$@"\n')
        self.python.chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(self.folder),
            "DVC_SITE_CACHE_DIR": str(folder / "dvc"),
        }
        for role in ("AUTHOR", "COMMITTER"):
            self.environment |= {f"GIT_{role}_NAME": "tgg", f"GIT_{role}_EMAIL": "tgg@example.com"}
        if commit:
            self.run("git", "archive", "--output", str(folder / "tree.zip"), commit, at=ROOT)
            shutil.unpack_archive(folder / "tree.zip", self.folder)
        else:
            listed = self.run("git", "ls-files", "-zco", "--exclude-standard", at=ROOT).output
            for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.folder / name)
        self.run("git", "init")
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Benchmark")

    def experiment(self, *targets: str, **params: object) -> Run:
        """`dvc exp run`, whose overrides stay for the next."""
        overrides = [
            f"--set-param={name}="
            + (f"'{value.resolve()}'" if isinstance(value, Path) else f"{value}")
            for name, value in params.items()
        ]
        return self.run(sys.executable, "-m", "dvc", "exp", "run", *overrides, *targets)

    def run(self, *command: str, at: Path | None = None) -> Run:
        self.log.write_text("")
        start = time.perf_counter()
        result = subprocess.run(
            command, cwd=at or self.folder, env=self.environment, capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if result.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{result.stdout}{result.stderr}")
        lines = self.log.read_text().splitlines()
        return Run(seconds, [tuple(json.loads(line)) for line in lines], result.stdout)


def show(timings: list[Timing]) -> None:
    rows = [(name.removeprefix("stages."), seconds, size / 1e9) for name, seconds, size in timings]
    print(tabulate(rows, ["", "seconds", "peak GB"], floatfmt=("", ".1f", ".2f")), flush=True)


def real_data(name: str) -> Path | None:
    folder = os.environ.get("TGG_DATASETS")
    return Path(folder, name).resolve() if folder and Path(folder, name).exists() else None
