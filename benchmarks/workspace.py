"""A throwaway copy of the project, in which every stage is timed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parent.parent
COPIED = ["dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"]
COPIED += ["data/no-source.txt"]
Timing = tuple[str, float, int]


class Workspace:
    def __init__(self, folder: Path, dataset: str, source: Path) -> None:
        self.folder, self.log = folder / "project", folder / "times.jsonl"
        for name in ("tgg", "stages"):
            shutil.copytree(ROOT / name, self.folder / name)
        for name in COPIED:
            (self.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, self.folder / name)
        params = YAML().load(self.folder / "params.yaml")
        params.update(dataset=dataset, source=str(source.resolve()))
        YAML().dump(params, self.folder / "params.yaml")
        timed = shlex.join([sys.executable, str(ROOT / "benchmarks/timed.py"), str(self.log)])
        self.python = folder / "python"
        self.python.write_text(f'#!/bin/sh\nexec {timed} "$@"\n')
        self.python.chmod(0o755)
        self.environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        for role in ("AUTHOR", "COMMITTER"):
            self.environment |= {f"GIT_{role}_NAME": "tgg", f"GIT_{role}_EMAIL": "tgg@example.com"}
        self.run("git", "init")
        self.commit()

    def commit(self) -> None:
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Benchmark")

    def dvc(self, *arguments: str) -> tuple[float, list[Timing]]:
        return self.run(sys.executable, "-m", "dvc", *arguments)

    def run(self, *command: str) -> tuple[float, list[Timing]]:
        """The command's seconds, and the name, seconds and peak bytes of each Python it ran."""
        self.log.write_text("")
        start = time.perf_counter()
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        if result.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{result.stdout}{result.stderr}")
        lines = self.log.read_text().splitlines()
        return time.perf_counter() - start, [tuple(json.loads(line)) for line in lines]
