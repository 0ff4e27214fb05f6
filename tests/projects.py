"""Running the real dvc and git in scratch projects."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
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
    return set(re.findall(r"Running stage '(.+)'", output))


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
