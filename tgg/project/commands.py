"""Calling git and DVC."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tgg.core.base.errors import TggError, warn


def try_command(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    """Run a command in `folder` and capture its output. A failure raises nothing."""
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def run_or_fail(folder: Path, *command: str) -> str:
    if (result := try_command(folder, *command)).returncode:
        raise TggError(f"{folder}: `{shlex.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout


def git_problem(folder: Path) -> str:
    """What git lacks that experiments need, if anything."""
    if try_command(folder, "git", "var", "GIT_AUTHOR_IDENT").returncode:
        return (
            "git does not know who you are, so `dvc exp` will not work. Set user.name and "
            "user.email with `git config --global`, then commit."
        )
    if try_command(folder, "git", "rev-parse", "HEAD").returncode:
        return "there is no git commit yet, so `dvc exp` will not work. Commit the project first."
    return ""


def check_git(folder: Path) -> None:
    if shutil.which("git") and (problem := git_problem(folder)):
        warn(problem)


def run_dvc(
    arguments: list[str], folder: Path = Path(), capture: bool = False
) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as spare:
        # Stages call `python`, which must be this one even if its environment is not active.
        scripts = Path(sys.executable).parent
        if not shutil.which("python", path=scripts):
            (scripts := Path(spare)).joinpath("python").symlink_to(sys.executable)
        return subprocess.run(
            [sys.executable, "-m", "dvc", *arguments],
            cwd=folder,
            env=os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ.get('PATH', '')}"},
            stdout=subprocess.PIPE if capture else None,
            stderr=subprocess.STDOUT if capture else None,
            encoding="utf-8",
            errors="replace",
        )
