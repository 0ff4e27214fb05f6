"""Bringing a project up to date with the installed library, keeping what its owner changed."""

from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS, STUDY_PARAMS, read_yaml
from tgg.core.base.pipeline_file import entry_names, outputs_of
from tgg.core.base.settings import Settings, StudyParams
from tgg.core.writing.files import write_text
from tgg.project import released
from tgg.project.template import (
    PIPELINES,
    STAGE_LISTS,
    entries_of,
    installed_pipeline,
    library_digest,
    stages_in,
    stamp_text,
)
from tgg.project.yaml_text import add_missing_params, dump_yaml, editable_yaml


def upgraded_files(stamp: dict[str, Any]) -> dict[Path, str]:
    """The new text of each file that must change, the stamp last. Nothing is written."""
    if stamp["library"]["sha256"] == library_digest():
        return {}
    files, ignored = {}, {}
    if "given" not in stamp:
        stamp, ignored = read_yaml(released.FIRST_LAYOUT), released.completed_gitignore()
    defaults = {PARAMS: Settings().changed(stamp.get("defaults", {})), STUDY_PARAMS: StudyParams()}
    for path in filter(Path.exists, [*map(Path, PIPELINES), *defaults]):
        content = editable_yaml(path)
        before = dump_yaml(content)
        if path in defaults:
            add_missing_params(content, defaults[path])
            after = released.without_retired_params(dump_yaml(content))
        else:
            _merge_pipeline(path.as_posix(), content, stamp["given"][path.as_posix()])
            after = dump_yaml(content)
        if after != before:
            files[path] = after
    return files | ignored | {layout.STAMP: stamp_text()}


def apply_upgrade(files: dict[Path, str]) -> None:
    for path, text in files.items():
        write_text(path, text)
    if files:
        released.untrack_instance_graph()
        print(
            f"tgg has changed. Updated {', '.join(map(str, files))}, and kept your params, stages "
            "and edits. Review the changes with: git diff",
            flush=True,
        )


def _merge_pipeline(name: str, pipeline: Any, given: dict[str, list[str]]) -> None:
    """Add what is new since `given`. What the owner added, changed or removed stays so."""
    stages: Any = stages_in(name, pipeline)
    released.modernise_pipeline(name, pipeline)
    for place, (key, ours) in enumerate(installed_pipeline(name)["stages"].items()):
        if key not in given and key not in stages:
            stages.insert(min(place, len(stages)), key, ours)
        elif key not in given and stages[key].get("cmd") != ours["cmd"]:
            raise TggError(f'{name}: tgg now has a stage "{key}" of its own. Rename yours.')
        elif key in stages:
            theirs = stages[key].get("do", stages[key])
            _add_entries(theirs, ours, {*given.get(key, []), *entries_of(theirs)})
            _drop_deps(theirs, set(given.get(key, [])) - set(entries_of(ours)))
    writers: dict[Path, str] = {}
    for key, path, _ in outputs_of(pipeline, Path(name).parent):
        if writers.setdefault(path, key) != key:
            raise TggError(
                f'{name}: stages "{writers[path]}" and "{key}" would both write {path}, which is '
                "now an output of tgg's. Give your stage's output another name."
            )


def _add_entries(theirs: Any, ours: dict[str, Any], known: set[str]) -> None:
    """Copy our stage's params, deps and outputs to theirs, except those that are `known`."""
    for key in STAGE_LISTS:
        for item in ours.get(key, []):
            if known.issuperset(entry_names(item)):
                continue
            if key == "params" and isinstance(item, dict):
                ((file, names),) = item.items()
                item = {file: names and [n for n in names if f"{file}:{n}" not in known]}
            theirs[key] = theirs.get(key) or []
            theirs[key].insert(max(len(theirs[key]) - 1, 0), item)  # A comment may follow the last.


def _drop_deps(stage: Any, names: set[str]) -> None:
    deps = stage.get("deps") or []
    for at in reversed([at for at, name in enumerate(deps) if name in names]):
        if at == len(deps) - 1 > 0:  # A comment may follow the last, so that place must stay.
            deps[at], at = deps[at - 1], at - 1
        del deps[at]
