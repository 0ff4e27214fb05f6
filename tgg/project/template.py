"""The files that a project gets from the library, and the stamp that says which library."""

import hashlib
import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import read_yaml
from tgg.core.base.pipeline_file import entry_names
from tgg.core.base.template_root import LIBRARY, TEMPLATE
from tgg.core.writing.files import file_digest

PIPELINES = ["dvc.yaml", "studies/dvc.yaml"]
PARAMS_FILES = ["params.yaml", "studies/params.yaml"]
IGNORED = [layout.REPORTS, layout.SEEDS, layout.STUDY_PREDICTIONS, layout.METHOD_FILES]
IGNORED += [Path("dvc_plots")]
WATCH = "watch"
LISTS = ("params", "deps", "outs", "metrics")


def installed_pipeline(name: str) -> dict[str, Any]:
    """A dvc.yaml whose stages run from the installed package. In place of its code, each depends
    on a digest of that code, which `watch` writes.
    """
    pipeline = read_yaml(TEMPLATE / name)
    for key, stage in pipeline["stages"].items():
        if key == WATCH:
            stage["outs"].append(layout.CODE.as_posix())
        else:
            inputs = [path for path in stage["deps"] if not _is_code(path)]
            stage["deps"] = [*inputs, (layout.CODE / _script_of(stage)).as_posix()]
        stage["cmd"] = stage["cmd"].replace("python -m ", "python -m tgg.stage ")
    return pipeline


def code_digests() -> dict[str, str]:
    """By each stage's script, a digest of the installed code that it runs."""
    stages = (
        stage for name in PIPELINES for stage in read_yaml(TEMPLATE / name)["stages"].values()
    )
    digest_of = cache(_code_digest)
    return {
        _script_of(stage): _joint(digest_of(path) for path in stage["deps"] if _is_code(path))
        for stage in stages
        if "deps" in stage
    }


def _script_of(stage: dict[str, Any]) -> str:
    return str(stage["cmd"].split()[-1])


def _code_digest(name: str) -> str:
    """Of a file or a package, as dvc.yaml names it. A new version number alone changes nothing."""
    path = (LIBRARY.parent if name.split("/")[0] == "tgg" else TEMPLATE) / name
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    if path.is_relative_to(LIBRARY) and not path.is_relative_to(LIBRARY / "template"):
        files = [file for file in files if not file.is_relative_to(LIBRARY / "template")]
    return _joint(file_digest(file) for file in files if file != LIBRARY / "__init__.py")


def _joint(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _is_code(path: str) -> bool:
    return path.split("/")[0] in ("tgg", "stages", "studies")


def stages_in(name: str, pipeline: Any) -> dict[str, Any]:
    stages = pipeline.get("stages") if isinstance(pipeline, dict) else None
    if not isinstance(stages, dict):
        raise TggError(f"{name}: it has no stages. Restore it from git.")
    for key, stage in stages.items():
        if not isinstance(stage, dict):
            raise TggError(f'{name}: stage "{key}" has no cmd. Complete it, or remove it.')
    return stages


def entries_of(stage: dict[str, Any]) -> list[str]:
    return [name for key in LISTS for item in stage.get(key) or [] for name in entry_names(item)]


def library_digest() -> str:
    """The same for one release wherever, and however, it is installed."""
    return _joint(map(_code_digest, ["tgg", "stages", "studies", *PIPELINES]))


def given_entries() -> dict[str, dict[str, list[str]]]:
    """What a new project's stages list, by pipeline and stage."""
    return {
        name: {key: entries_of(stage) for key, stage in installed_pipeline(name)["stages"].items()}
        for name in PIPELINES
    }


def stamp_text() -> str:
    """It lists what the pipelines were given, so that an upgrade changes only what is new."""
    library = dump_yaml({"library": {"sha256": library_digest()}})
    return (
        "# Kept up to date by `tgg run`.\n" + library + dump_yaml({"given": given_entries()}, None)
    )


def read_stamp(folder: Path) -> dict[str, Any] | None:
    """None in a clone, where the stages depend on the code itself."""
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


def editable_yaml(source: Path | str) -> Any:
    """A file or a text, with its comments and quotes, to be written back as it was."""
    if isinstance(source, Path):
        read_yaml(source)
    yaml = YAML()
    yaml.preserve_quotes = True
    return yaml.load(source)


def dump_yaml(content: Any, flow: bool | None = False) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 4_096, flow
    yaml.dump(content, text)
    return text.getvalue()
