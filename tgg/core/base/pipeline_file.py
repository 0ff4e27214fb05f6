"""What a dvc.yaml or a dvc.lock says of its stages' outputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import read_yaml


class StageOutput(NamedTuple):
    """A file or folder that a stage writes. DVC deletes it first, unless it is to `persist`."""

    stage: str
    path: Path
    persist: bool


def entry_names(item: Any) -> list[str]:
    """What one item of a stage's list names: a path, a param, or the params of another file."""
    if not isinstance(item, dict):
        return [str(item)]
    return [
        name
        for path, keys in item.items()
        for name in ([f"{path}:{key}" for key in keys] if isinstance(keys, list) else [path])
    ]


def outputs_of(pipeline: Any, folder: Path) -> Iterator[StageOutput]:
    """The outputs of every stage in `pipeline`, a parsed dvc.yaml that lies in `folder`."""
    for key, stage in ((pipeline or {}).get("stages") or {}).items():
        for item in [*(stage.get("outs") or []), *(stage.get("metrics") or [])]:
            for name in entry_names(item):
                flags = item[name] if isinstance(item, dict) else None
                path = (folder / stage.get("wdir", ".") / name).resolve()
                yield StageOutput(key, path, bool(flags and flags.get("persist")))


def is_project_output(model: Path) -> bool:
    """Whether a model's folder is a project's output. Raises if DVC would delete it."""
    place = model.resolve()
    project = place.parent.parent
    if place.parent.name != layout.DATA.name or not (project / "dvc.yaml").is_file():
        return False
    for output in outputs_of(read_yaml(project / "dvc.yaml"), project):
        if output.path == place and not output.persist:
            raise TggError(
                f"{model}: DVC deletes that folder whenever its stage runs, and the model would be "
                "lost. Keep it in a folder outside data/, such as my-model."
            )
        if output.path == place:
            return True
    return False
