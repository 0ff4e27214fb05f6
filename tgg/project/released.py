"""What differs in projects that earlier releases made, and how an upgrade mends it."""

import shutil
from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError, warn
from tgg.core.base.settings import RETIRED_PARAMS, Settings
from tgg.project.commands import try_command
from tgg.project.template import GIT_IGNORED
from tgg.project.yaml_text import dump_yaml, editable_yaml

# The first layout's stamp does not list what its projects were given, so this file does.
FIRST_LAYOUT = Path(__file__).with_name("first_layout.yaml")
LIBRARY_PATH = "${library.path}"
OLD_LAMBDA1_UNITS = 125  # In one of today's, with the default episode.


def modernise_pipeline(name: str, pipeline: Any) -> None:
    """Take the library's path out of an editable dvc.yaml, and stop DVC from deleting the model."""
    for key, stage in pipeline["stages"].items():
        _drop_library_path(name, key, stage)
        if key == "export":
            _persist_model(stage.get("do", stage).get("outs") or [])
    stamp = "../" * name.count("/") + layout.STAMP.as_posix()
    if stamp in (pipeline.get("vars") or []) and "${library." not in dump_yaml(pipeline):
        pipeline["vars"].remove(stamp)
        if not pipeline["vars"]:
            del pipeline["vars"]


def _drop_library_path(name: str, key: str, stage: Any) -> None:
    deps = stage.get("do", stage).get("deps") or []
    if (version_file := f"{LIBRARY_PATH}/__init__.py") in deps:
        if str(layout.STAMP) in deps:
            deps.remove(str(layout.STAMP))
        deps[deps.index(version_file)] = str(layout.STAMP)  # In place, to keep a comment after it.
    if LIBRARY_PATH in dump_yaml(stage):
        raise TggError(
            f'{name}: stage "{key}" uses {LIBRARY_PATH}, which projects no longer hold. '
            f"Remove it, and depend on {layout.STAMP} to rerun when tgg changes."
        )


def _persist_model(outs: Any) -> None:
    name = layout.MODEL.as_posix()
    for at, item in enumerate(outs):
        if item == name:
            # On one line, or a comment that follows it would be lost.
            outs[at] = editable_yaml(f"{{{name}: {{persist: true}}}}")
        elif isinstance(item, dict) and name in item:
            item[name] = {"persist": True} | dict(item[name] or {})


def without_retired_params(text: str) -> str:
    """A params file without their lines. Deleting a key would lose the comments below it."""
    params, retired_lines = editable_yaml(text), set()
    for group, key in (name.split(".") for name in RETIRED_PARAMS):
        if key in params.get(group, {}) and not params[group].fa.flow_style():
            retired_lines |= {params[group].lc.key(key)[0], params[group].lc.value(key)[0]}
    return "\n".join(line for at, line in enumerate(text.split("\n")) if at not in retired_lines)


def warn_of_rescaled_lambda(stamp: dict[str, Any], settings: Settings) -> None:
    """A weight that the owner chose now means another. Only they know which they want."""
    given = stamp.get("given", {}).get("dvc.yaml", {}).get("train", [])
    if layout.LOSS_FILES.as_posix() not in given and settings.lambda1 not in (0, 0.5):
        warn(
            f"params.yaml: the dual loss is about {OLD_LAMBDA1_UNITS} times larger than it was, so "
            f"that lambda1 is near its best at 0.5. Yours is {settings.lambda1:g}. For what that "
            f"did before, set it to {settings.lambda1 / OLD_LAMBDA1_UNITS:.2g}."
        )


def completed_gitignore() -> dict[Path, str]:
    """The new text of .gitignore, if it lacks outputs that came after the first layout."""
    path = Path(".gitignore")
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    listed = {line.strip().strip("/") for line in text.splitlines()}
    new = "".join(f"/{name}\n" for name in map(Path.as_posix, GIT_IGNORED) if name not in listed)
    return {path: f"{text.rstrip()}\n{new}".lstrip()} if new else {}


def untrack_instance_graph() -> None:
    """Take this output out of git, or DVC refuses it. The first layout did not declare it."""
    if shutil.which("git"):
        graph = layout.INSTANCE_GRAPH.as_posix()
        try_command(Path(), "git", "rm", "--cached", "--force", "--ignore-unmatch", graph)
