"""The files that a project gets from the library, and the stamp that says which library."""

import hashlib
import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tgg.base import layout
from tgg.base.errors import TggError
from tgg.base.params_file import read_yaml
from tgg.base.template_root import LIBRARY, TEMPLATE

PIPELINES = ["dvc.yaml", "studies/dvc.yaml"]
PARAMS_FILES = ["params.yaml", "studies/params.yaml"]
IGNORED = [layout.REPORTS, layout.SEEDS, layout.STUDY_PREDICTIONS, layout.METHOD_FILES]
IGNORED += [Path("dvc_plots")]
LISTS = ("params", "deps", "outs", "metrics")


def installed_pipeline(name: str) -> dict[str, Any]:
    """A dvc.yaml whose stages run from the installed package, and depend on its stamp."""
    pipeline = read_yaml(TEMPLATE / name)
    for stage in pipeline["stages"].values():
        stage["cmd"] = stage["cmd"].replace("python -m ", "python -m tgg.stage ")
        inputs = [path for path in stage["deps"] if not _is_code(path)]
        stage["deps"] = [*inputs, layout.STAMP.as_posix()]
    return pipeline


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


def entry_names(item: Any) -> list[str]:
    """What one item of a stage's list names: a path, a param, or the params of another file."""
    if not isinstance(item, dict):
        return [str(item)]
    return [
        name
        for path, keys in item.items()
        for name in ([f"{path}:{key}" for key in keys] if isinstance(keys, list) else [path])
    ]


def entries_of(stage: dict[str, Any]) -> list[str]:
    return [name for key in LISTS for item in stage.get(key) or [] for name in entry_names(item)]


def library_digest() -> str:
    """The same for one release wherever, and however, it is installed."""
    files = [
        path for path in sorted(LIBRARY.rglob("*.py")) if LIBRARY / "template" not in path.parents
    ]
    for folder in ("stages", "studies"):
        files += sorted((TEMPLATE / folder).glob("*.py"))
    files += [TEMPLATE / name for name in PIPELINES]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def stamp_text() -> str:
    """It lists what the pipelines were given, so that an upgrade adds only what is new."""
    given = {
        name: {key: entries_of(stage) for key, stage in installed_pipeline(name)["stages"].items()}
        for name in PIPELINES
    }
    content = dump_yaml({"library": {"sha256": library_digest()}}) + dump_yaml(
        {"given": given}, None
    )
    return "# Kept up to date by `tgg run`. Every stage depends on it.\n" + content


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
