"""The commands that make and run a project."""

import json
import shlex
from argparse import Namespace

import tgg
from tgg.cli.common import from_yaml, opening, pairs


def init(options: Namespace) -> None:
    tgg.init_project(options.folder, options.source, options.dataset, **opening(options))
    folder = shlex.quote(str(options.folder))
    print(f"Created {options.folder.resolve()}. Next:\n\n    cd {folder}\n    tgg run")


def run(options: Namespace) -> None:
    tgg.run_project(options.studies)


def report(options: Namespace) -> None:
    tgg.write_report(options.force)


def compare(options: Namespace) -> None:
    print(tgg.compare(options.experiments, options.format), end="")


def sweep(options: Namespace) -> None:
    grid = {
        name: from_yaml(name, f"[{text}]") for name, text in pairs("-S", options.params).items()
    }
    print(tgg.sweep(grid, options.seeds, options.format), end="")


def preset(options: Namespace) -> None:
    changes = tgg.apply_preset(options.name)
    print(f"Changed in params.yaml: {len(changes) or 'nothing'}")
    for name, values in changes.items():
        print(f"  {name}: {' -> '.join(map(json.dumps, values))}")
