"""`tgg init`: a new project."""

import os
import shutil
import sys
from os import PathLike
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import TggError, warn
from tgg.core.base.params_file import PARAMS, STUDY_PARAMS
from tgg.core.base.reading import PLAIN, Roles, reading_params
from tgg.core.base.settings import NO_SOURCE, Settings, StudyParams
from tgg.core.writing.files import write_text
from tgg.core.writing.outputs import WRITTEN, Output
from tgg.project.commands import check_git, run_or_fail, try_command
from tgg.project.outputs import check_outputs
from tgg.project.template import GIT_IGNORED, PIPELINES, installed_pipeline, read_stamp, stamp_text
from tgg.project.yaml_text import dump_yaml, params_text
from tgg.read.sources.sources import recognise

COPIED_FILES = [".dvcignore", ".gitattributes", NO_SOURCE]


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
    others = [] if read_stamp(folder) else _users_files_in_reports(folder / layout.REPORTS)
    check_outputs(folder, pipelines, [source] if source else [], others)
    files = {name: (layout.TEMPLATE / name).read_text(encoding="utf-8") for name in COPIED_FILES}
    files |= {name: dump_yaml(pipeline) for name, pipeline in pipelines.items()}
    files[PARAMS.as_posix()] = params_text(_settings(source, dataset, columns, encoding))
    files[STUDY_PARAMS.as_posix()] = params_text(StudyParams())
    files[".gitignore"] = "".join(f"/{path.as_posix()}\n" for path in GIT_IGNORED)
    files |= {path.as_posix(): "{}\n" for path in (layout.WATCHED, layout.LOSS_FILES)}
    files[layout.STAMP.as_posix()] = stamp_text()
    made = []
    for name, text in files.items():
        if os.path.lexists(folder / name):
            warn(f"{folder / name} exists, and is left as it is.")
        else:
            write_text(folder / name, text)
            made.append(name)
    _commit(folder, made)


def _users_files_in_reports(folder: Path) -> list[Path]:
    tables = (path.relative_to(folder) for path in (folder / layout.REPORT_TABLES).rglob("*"))
    names = [layout.REPORT_PAGE, layout.REPORT_SUSPECTS, *map(Path.as_posix, tables)]
    return [folder / name for name in Output(folder, record=WRITTEN).users_files(names)]


def _settings(
    source: Path | None, dataset: str | None, columns: Roles, encoding: str | None
) -> Settings:
    reading = PLAIN.told(columns, encoding)
    given: dict[str, str | None] = {"dataset": dataset, **reading_params(columns, encoding)}
    if source:
        given |= {"dataset": recognise(source, dataset, reading), "source": source.as_posix()}
    return Settings().changed({name: value for name, value in given.items() if value})


def _commit(folder: Path, made: list[str]) -> None:
    if not (folder / ".git").exists():
        run_or_fail(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        run_or_fail(folder, sys.executable, "-m", "dvc", "init", "--quiet")
        run_or_fail(folder, sys.executable, "-m", "dvc", "config", "core.analytics", "false")
        made = [*made, ".dvc/config", ".dvc/.gitignore"]
    if made:
        run_or_fail(folder, "git", "add", "--force", "--", *made)
        try_command(folder, "git", "commit", "--message", "Create the project", "--", *made)
    check_git(folder)
