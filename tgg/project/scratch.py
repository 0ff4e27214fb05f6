"""Running experiments in a copy of the project, which shares its cache.

`dvc exp run --temp` stashes the workspace for a moment, and a kill would leave it so.
"""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from dvc.repo import Repo

from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS
from tgg.core.writing.drafts import locked
from tgg.core.writing.files import write_text
from tgg.project.commands import git_problem, run_dvc, run_or_fail
from tgg.project.yaml_text import dump_yaml, editable_yaml, set_param

COPIES = Path(".dvc/tmp/sweeps")
LINES_OF_A_FAILURE = 15


@dataclass(frozen=True)
class Copy:
    folder: Path

    def run_experiment(self, name: str, changes: Mapping[str, Any]) -> None:
        """Run with these params changed, and give the experiment to the project."""
        params = editable_yaml(PARAMS)
        for key, value in changes.items():
            set_param(params, key, value)
        write_text(self.folder / PARAMS, dump_yaml(params))
        result = run_dvc(["exp", "run", "--name", name], self.folder, capture=True)
        if result.returncode:
            lines = result.stdout.splitlines()[-LINES_OF_A_FAILURE:]
            said = next((line for line in lines if line.startswith("error: ")), "\n".join(lines))
            said = said.removeprefix("error: ").replace(str(self.folder), str(Path.cwd()))
            raise TggError(f"{said} Finished runs are kept.")
        head = _git("rev-parse", "HEAD")[0]
        ref = f"refs/exps/{head[:2]}/{head[2:]}/{name}"
        root = run_or_fail(self.folder, "git", "rev-parse", "--show-toplevel").strip()
        _git("fetch", "--quiet", "--no-write-fetch-head", root, f"{ref}:{ref}")


@contextmanager
def scratch_copy() -> Iterator[Copy]:
    """The last commit, with the `changed_files` as they are in the workspace."""
    if problem := git_problem(Path()):
        raise TggError(problem)
    COPIES.mkdir(parents=True, exist_ok=True)
    with locked(COPIES):
        for left in COPIES.glob("tmp*"):  # By a sweep that was killed.
            shutil.rmtree(left, ignore_errors=True)
        root = Path(mkdtemp(dir=COPIES)).resolve()
        try:
            yield _filled(root)
        finally:
            shutil.rmtree(root, ignore_errors=True)


def changed_files() -> list[Path]:
    """Tracked files that differ from the last commit, and Python files that git has yet to see."""
    tracked = _git("diff", "--name-only", "--no-renames", "--relative", "-z", "HEAD", mark="\0")
    new = _git(
        "ls-files",
        "--others",
        "--exclude-standard",
        "-z",
        "*.py",
        "*.yaml",
        "*.gitignore",
        mark="\0",
    )
    return sorted(map(Path, {*tracked, *new}))


def _filled(root: Path) -> Copy:
    _git(
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        *_git("rev-parse", "--show-toplevel"),
        str(root),
    )
    run_or_fail(root, "git", "checkout", "--quiet", "--detach", *_git("rev-parse", "HEAD"))
    folder = root.joinpath(*_git("rev-parse", "--show-prefix"))
    for path in changed_files():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if path.is_file():
            shutil.copy(path, folder / path)
        else:
            (folder / path).unlink(missing_ok=True)
    run_or_fail(folder, "git", "add", "--all")
    name, _, email = _git("var", "GIT_AUTHOR_IDENT")[0].partition(">")[0].partition(" <")
    run_or_fail(folder, "git", "config", "user.name", name)
    run_or_fail(folder, "git", "config", "user.email", email)
    with Repo() as repo:
        cache = str(Path(repo.cache.local_cache_dir).resolve())
    run_or_fail(folder, sys.executable, "-m", "dvc", "config", "--local", "cache.dir", cache)
    return Copy(folder)


def _git(*arguments: str, mark: str = "\n") -> list[str]:
    return list(filter(None, run_or_fail(Path(), "git", *arguments).split(mark)))
