"""The files that a project gets from the library, and the stamp that says which library."""

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.layout import LIBRARY, TEMPLATE
from tgg.core.base.params_file import read_yaml
from tgg.core.base.pipeline_file import entry_names
from tgg.core.writing.files import file_digest
from tgg.project.yaml_text import dump_yaml

PIPELINES = ["dvc.yaml", "studies/dvc.yaml"]
GIT_IGNORED = [layout.REPORTS, layout.SEEDS, layout.STUDY_PREDICTIONS, layout.METHOD_FILES]
GIT_IGNORED += [Path("dvc_plots")]
STAGE_LISTS = ("params", "deps", "outs", "metrics")


@cache
def _template(name: str) -> Any:
    return read_yaml(TEMPLATE / name)


def installed_pipeline(name: str) -> dict[str, Any]:
    """A dvc.yaml whose stages run from the installed package. In place of its code, each depends
    on a digest of that code, which the stage `watch` writes.
    """
    pipeline = deepcopy(_template(name))
    for key, stage in pipeline["stages"].items():
        if key == "watch":
            stage["outs"].append(layout.CODE.as_posix())
        else:
            inputs = [path for path in stage["deps"] if not _is_code(path)]
            stage["deps"] = [*inputs, (layout.CODE / _script_of(stage)).as_posix()]
        stage["cmd"] = stage["cmd"].replace("python -m ", "python -m tgg.stage ")
    return pipeline


def code_digests() -> dict[str, str]:
    """A digest of the installed code that each stage runs, by the name of the stage's script."""
    stages = (stage for name in PIPELINES for stage in _template(name)["stages"].values())
    digest_of = cache(_code_digest)
    return {
        _script_of(stage): _joint_digest(
            digest_of(path) for path in stage["deps"] if _is_code(path)
        )
        for stage in stages
        if "deps" in stage
    }


def _script_of(stage: dict[str, Any]) -> str:
    return str(stage["cmd"].split()[-1])


def _code_digest(name: str) -> str:
    """A digest of a file or package that dvc.yaml names. The version number is left out."""
    root = LIBRARY.parent if name.split("/")[0] == "tgg" else TEMPLATE
    files = sorted((root / name).rglob("*.py")) if (root / name).is_dir() else [root / name]
    if name == "tgg":  # In an installed package, it also holds the stages.
        files = [file for file in files if file.parts[len(LIBRARY.parts)] != "template"]
    version_file = LIBRARY / "__init__.py"
    return _joint_digest(file_digest(file) for file in files if file != version_file)


def _joint_digest(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _is_code(path: str) -> bool:
    return path.split("/")[0] in ("tgg", "stages", "studies")


def stages_in(name: str, pipeline: Any) -> dict[str, Any]:
    """The stages of a user's dvc.yaml, which is refused if it is malformed."""
    stages = pipeline.get("stages") if isinstance(pipeline, dict) else None
    if not isinstance(stages, dict):
        raise TggError(f"{name}: it has no stages. Restore it from git.")
    for key, stage in stages.items():
        if not isinstance(stage, dict):
            raise TggError(f'{name}: stage "{key}" has no cmd. Complete it, or remove it.')
    return stages


def entries_of(stage: dict[str, Any]) -> list[str]:
    """All the params, deps and outputs that a stage lists."""
    items = (item for key in STAGE_LISTS for item in stage.get(key) or [])
    return [name for item in items for name in entry_names(item)]


def library_digest() -> str:
    """A digest of all of tgg's code, which is the same wherever and however it is installed."""
    return _joint_digest(map(_code_digest, ["tgg", "stages", "studies", *PIPELINES]))


def given_entries() -> dict[str, dict[str, list[str]]]:
    """What a new project's stages list, by pipeline and stage."""
    return {
        name: {key: entries_of(stage) for key, stage in installed_pipeline(name)["stages"].items()}
        for name in PIPELINES
    }


def stamp_text() -> str:
    """The text of library.yaml. It lists what the stages were given, for the next upgrade."""
    stamp = {"library": {"sha256": library_digest()}, "given": given_entries()}
    return "# Kept up to date by `tgg run`.\n" + dump_yaml(stamp)


def read_stamp(folder: Path) -> dict[str, Any] | None:
    """A project's library.yaml. A clone has none, since its stages depend on the code itself."""
    path = folder / layout.STAMP
    if not path.exists():
        return None
    stamp = read_yaml(path)
    library = stamp.get("library") if isinstance(stamp, dict) else None
    if not isinstance(library, dict) or "sha256" not in library:
        raise TggError(
            f"{path}: tgg keeps its stamp there, and did not write this file. Rename it."
        )
    return stamp
