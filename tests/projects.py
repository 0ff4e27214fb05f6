"""Running the real dvc and git in scratch projects."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs/experiments.md"
SCRIPTS = Path(sys.executable).parent


def shell(folder, *command, fails=False, **environment):
    environment = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"} | environment
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=500,
    )
    assert bool(result.returncode) == fails, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def stages_run(output):
    """Without `watch`, which runs every time."""
    return set(re.findall(r"Running stage '(.+)'", output)) - {"watch"}


def set_params(folder, changes, file="params.yaml"):
    params = YAML().load(folder / file)
    for name, value in changes.items():
        group, _, key = name.rpartition(".")
        (params[group] if group else params)[key] = value
    YAML().dump(params, folder / file)


def commit(folder):
    shell(folder, "git", "add", "--all")
    shell(folder, "git", "commit", "--allow-empty", "--message", "Test")


def copy_of_the_repository(folder):
    names = shell(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in names.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    shell(folder, "git", "init")
    return folder


def released_project(folder, layout, library=""):
    """`library` is where a project of the first layout takes its release to be installed."""
    stored = ROOT / f"tests/stored/layout-{layout}"
    for file in stored.rglob("*.stored"):
        path = folder / str(file.relative_to(stored).with_suffix("")).replace("dot-", ".")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file.read_text().replace("LIBRARY", str(library)))
    shell(folder, "git", "init")
    commit(folder)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def documented_method():
    """The whole method that docs/experiments.md shows."""
    (code,) = re.findall(r"```python\n(# ridge.py.*?)```", DOCS.read_text(), re.S)
    return code
