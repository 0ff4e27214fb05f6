"""Bringing a project up to date with the installed library, keeping what its owner changed."""

from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import read_yaml
from tgg.core.base.pipeline_file import entry_names, outputs_of
from tgg.core.base.template_root import TEMPLATE
from tgg.core.writing.files import write_text
from tgg.project.commands import untrack
from tgg.project.template import (
    IGNORED,
    LISTS,
    PARAMS_FILES,
    PIPELINES,
    dump_yaml,
    editable_yaml,
    entries_of,
    installed_pipeline,
    library_digest,
    stages_in,
    stamp_text,
)

# The first layout's stamp does not list what its projects were given, so this file does.
FIRST_LAYOUT = Path(__file__).with_name("first_layout.yaml")
LIBRARY_PATH = "${library.path}"


def upgraded_files(stamp: dict[str, Any]) -> dict[Path, str]:
    """The new text of each file that must change, the stamp last. Nothing is written."""
    if stamp["library"]["sha256"] == library_digest() and "given" in stamp:
        return {}
    known = stamp if "given" in stamp else read_yaml(FIRST_LAYOUT)
    files = {}
    for name in filter(lambda name: Path(name).exists(), [*PIPELINES, *PARAMS_FILES]):
        content = editable_yaml(Path(name)) or {}
        before = dump_yaml(content)
        if name in PIPELINES:
            _merge_pipeline(name, content, known["given"][name])
        else:
            _merge_params(content, editable_yaml(TEMPLATE / name), known.get("defaults", {}))
        if (after := dump_yaml(content)) != before:
            files[Path(name)] = after
    if "given" not in stamp:
        files |= _ignoring_new_outputs(Path(".gitignore"))
    return files | {layout.STAMP: stamp_text()}


def apply_upgrade(files: dict[Path, str]) -> None:
    for path, text in files.items():
        write_text(path, text)
    if files:
        # The first layout did not declare this output, so it may have been committed with the rest.
        untrack(Path(), layout.INSTANCE_GRAPH)
        print(
            f"tgg has changed. Updated {', '.join(map(str, files))}, and kept your params, stages "
            "and edits. Review the changes with: git diff",
            flush=True,
        )


def _merge_pipeline(name: str, pipeline: Any, given: dict[str, list[str]]) -> None:
    """Add what is new since `given`. What the owner added, changed or removed stays so."""
    stages: Any = stages_in(name, pipeline)
    for key, stage in stages.items():
        _drop_library_path(name, key, stage)
    _drop_stamp_variables(name, pipeline)
    for place, (key, ours) in enumerate(installed_pipeline(name)["stages"].items()):
        if key not in given and key not in stages:
            stages.insert(min(place, len(stages)), key, ours)
        elif key not in given and stages[key].get("cmd") != ours["cmd"]:
            raise TggError(f'{name}: tgg now has a stage "{key}" of its own. Rename yours.')
        elif key in stages:
            theirs = stages[key].get("do", stages[key])
            _add_entries(theirs, ours, {*given.get(key, []), *entries_of(theirs)})
            _drop_deps(theirs, set(given.get(key, [])) - set(entries_of(ours)))
            _keep_model(theirs)
    writers: dict[Path, str] = {}
    for key, path, _ in outputs_of(pipeline, Path(name).parent):
        if writers.setdefault(path, key) != key:
            raise TggError(
                f'{name}: stages "{writers[path]}" and "{key}" would both write {path}, which is '
                "now an output of tgg's. Give your stage's output another name."
            )


def _add_entries(theirs: Any, ours: dict[str, Any], known: set[str]) -> None:
    for key in LISTS:
        for item in ours.get(key, []):
            if known.issuperset(entry_names(item)):
                continue
            if key == "params" and isinstance(item, dict):
                ((file, names),) = item.items()
                item = {file: names and [n for n in names if f"{file}:{n}" not in known]}
            theirs[key] = theirs.get(key) or []
            theirs[key].insert(max(len(theirs[key]) - 1, 0), item)  # A comment may follow the last.


def _drop_deps(stage: Any, names: set[str]) -> None:
    """Those that tgg gave the stage once, and gives no longer."""
    deps = stage.get("deps") or []
    for at in reversed([at for at, name in enumerate(deps) if name in names]):
        if at == len(deps) - 1 > 0:  # A comment may follow the last, so that place must stay.
            deps[at], at = deps[at - 1], at - 1
        del deps[at]


def _keep_model(stage: Any) -> None:
    """Stop DVC from deleting the model, which its owner may have taught."""
    outs, name = stage.get("outs") or [], layout.MODEL.as_posix()
    for at, item in enumerate(outs):
        if item == name:
            # On one line, or a comment that follows it would be lost.
            outs[at] = editable_yaml(f"{{{name}: {{persist: true}}}}")
        elif isinstance(item, dict) and name in item:
            item[name] = {"persist": True} | dict(item[name] or {})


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


def _drop_stamp_variables(name: str, pipeline: Any) -> None:
    stamp = "../" * name.count("/") + layout.STAMP.as_posix()
    if stamp in (pipeline.get("vars") or []) and "${library." not in dump_yaml(pipeline):
        pipeline["vars"].remove(stamp)
        if not pipeline["vars"]:
            del pipeline["vars"]


def _ignoring_new_outputs(path: Path) -> dict[Path, str]:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    listed = {line.strip().strip("/") for line in text.splitlines()}
    new = "".join(f"/{own.as_posix()}\n" for own in IGNORED if own.as_posix() not in listed)
    return {path: f"{text.rstrip()}\n{new}".lstrip()} if new else {}


def _merge_params(theirs: Any, ours: Any, earlier_defaults: dict[str, Any]) -> None:
    """Add the params that are missing, so that `-S` can set them."""
    for key, value in ours.items():
        if isinstance(value, dict) and isinstance(theirs.get(key), dict):
            _merge_params(theirs[key], value, earlier_defaults.get(key, {}))
        elif key not in theirs:
            theirs[key] = earlier_defaults.get(key, value) if not isinstance(value, dict) else value
            if isinstance(value, dict):
                value.update(earlier_defaults.get(key, {}))
            elif hasattr(theirs, "ca") and (comment := ours.ca.items.get(key, [None] * 3)[2]):
                theirs.yaml_add_eol_comment(comment.value.strip(), key, column=0)
