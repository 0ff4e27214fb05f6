"""`tgg init`: a new project."""

import os
import shutil
import sys
from os import PathLike
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import PLAIN, ROLES, Roles
from tgg.core.base.settings import NO_SOURCE
from tgg.core.base.template_root import TEMPLATE
from tgg.core.writing.files import write_text
from tgg.project.commands import attempt, check_git, must
from tgg.project.outputs import check_outputs
from tgg.project.report.folder import strangers_in_reports
from tgg.project.template import (
    IGNORED,
    PIPELINES,
    dump_yaml,
    editable_yaml,
    installed_pipeline,
    read_stamp,
    stamp_text,
)
from tgg.read.sources.sources import recognise

COPIED = [".dvcignore", ".gitattributes", NO_SOURCE, "studies/params.yaml"]


def init_project(
    folder: str | PathLike[str],
    source: str | PathLike[str] | None = None,
    dataset: str | None = None,
    *,
    columns: Roles = None,
    encoding: str | None = None,
) -> None:
    """Make `folder` a project with git and DVC set up. No file is replaced."""
    folder, source = Path(folder).resolve(), Path(source).resolve() if source else None
    if not shutil.which("git"):
        raise TggError("git is not installed, and DVC needs it. Install git.")
    if source and not source.exists():
        raise TggError(f"{source}: there is no such file or folder. Check --source.")
    if source and folder.is_relative_to(source):
        raise TggError(
            f"{folder}: a project cannot lie inside its source, which is only ever read. "
            "Choose a folder beside it."
        )
    pipelines = {name: installed_pipeline(name) for name in PIPELINES}
    others = [] if read_stamp(folder) else strangers_in_reports(folder / layout.REPORTS)
    check_outputs(folder, pipelines, [source] if source else [], others)
    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in COPIED}
    files |= {name: dump_yaml(pipeline) for name, pipeline in pipelines.items()}
    files["params.yaml"] = _params(source, dataset, columns, encoding)
    files[".gitignore"] = "".join(f"/{path.as_posix()}\n" for path in IGNORED)
    files[layout.WATCHED.as_posix()] = "{}\n"
    files[layout.STAMP.as_posix()] = stamp_text()
    made = []
    for name, text in files.items():
        if os.path.lexists(folder / name):
            warn(f"{folder / name} exists, and is left as it is.")
        else:
            write_text(folder / name, text)
            made.append(name)
    _commit(folder, made)


def _params(source: Path | None, dataset: str | None, columns: Roles, encoding: str | None) -> str:
    params = editable_yaml(TEMPLATE / "params.yaml")
    # Set either way, because a clone's own file may hold an experiment's override.
    params["source"] = source.as_posix() if source else NO_SOURCE
    reading = PLAIN.told(columns, encoding)
    params["dataset"] = recognise(source, dataset, reading) if source else dataset or "digits"
    params["fetch"]["encoding"] = encoding or "utf-8"
    for role in ROLES:
        params["fetch"][f"{role}_column"] = (columns or {}).get(role) or ""
    return dump_yaml(params)


def _commit(folder: Path, made: list[str]) -> None:
    if not (folder / ".git").exists():
        must(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        must(folder, sys.executable, "-m", "dvc", "init", "--quiet")
        must(folder, sys.executable, "-m", "dvc", "config", "core.analytics", "false")
        made = [*made, ".dvc/config", ".dvc/.gitignore"]
    if made:
        must(folder, "git", "add", "--force", "--", *made)
        attempt(folder, "git", "commit", "--message", "Create the project", "--", *made)
    check_git(folder)
