"""Keeping users' files out of the places that DVC deletes before it runs a stage."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tgg.base import layout
from tgg.base.errors import TggError, some
from tgg.base.files import DRAFT, read_json
from tgg.base.params_file import read_yaml
from tgg.classifier.model_folder import MANIFEST
from tgg.project.template import entry_names


def outputs_of(pipeline: Any, folder: Path) -> Iterator[tuple[str, Path]]:
    """Each stage and output of a dvc.yaml or a dvc.lock that lies in `folder`."""
    for key, stage in ((pipeline or {}).get("stages") or {}).items():
        for item in [*(stage.get("outs") or []), *(stage.get("metrics") or [])]:
            for name in entry_names(item):
                yield key, (folder / stage.get("wdir", ".") / name).resolve()


def check_outputs(
    folder: Path, pipelines: Mapping[str, Any], sources: list[Path], others: Sequence[Path] = ()
) -> None:
    """Refuse where one of tgg's stages would delete a file that it did not write.

    `others` are further files at risk, to be named with those.
    """
    folder = folder.resolve()
    _refuse_overlap(folder / layout.REPORTS, sources)
    strangers: list[Path] = []
    for name, pipeline in pipelines.items():
        written = _written((folder / name).with_suffix(".lock"), pipeline)
        for key, output in outputs_of(pipeline, (folder / name).parent):
            _refuse_overlap(output, sources)
            _refuse_edited_model(output)
            was_started = (folder / layout.STARTED / key).exists()
            strangers += _strangers(output, was_started or output in written)
    if strangers := [*strangers, *others]:
        names = (
            str(path.relative_to(folder) if path.is_relative_to(folder) else path)
            for path in strangers
        )
        raise TggError(
            f"{folder}: the pipeline writes where {some(names, 20)} lie, and they would be lost. "
            "Move them elsewhere, or delete them if you do not need them."
        )


def _refuse_overlap(output: Path, sources: list[Path]) -> None:
    for source in map(Path.resolve, sources):
        if output.is_relative_to(source) or source.is_relative_to(output):
            raise TggError(
                f"{source}: a source is only ever read, but the pipeline writes {output}. "
                "Keep your data in a folder of its own, such as source/."
            )


def _refuse_edited_model(output: Path) -> None:
    try:
        is_edited = read_json(output / MANIFEST)["edited"] is True
    except (OSError, ValueError, LookupError, TypeError):
        return
    if is_edited:
        raise TggError(
            f"{output}: this model was changed after the pipeline wrote it, by tgg add or tgg "
            "remove, and a run would replace it. Move it to a folder of your own, such as "
            "my-model, or delete it if you do not need it."
        )


def _written(lock: Path, pipeline: Any) -> set[Path]:
    records = (read_yaml(lock) or {}).get("stages", {}) if lock.exists() else {}
    return {
        (lock.parent / stage.get("wdir", ".") / output["path"]).resolve()
        for key, stage in pipeline["stages"].items()
        for output in records.get(key, {}).get("outs", [])
    }


def _strangers(output: Path, was_written: bool) -> list[Path]:
    if not output.is_dir():
        return [output] if output.exists() and not was_written and not _is_own(output) else []
    return [
        path
        for path in sorted(output.rglob("*"))
        if not path.is_dir()
        and not any(DRAFT.fullmatch(part) or part == ".DS_Store" for part in path.parts)
        and not (was_written and any(map(path.match, layout.OWN_FILES)))
    ]


def _is_own(path: Path) -> bool:
    """A stage writes the instance graph even where an earlier dvc.yaml does not declare it."""
    with path.open("rb") as file:
        return path.name == layout.INSTANCE_GRAPH.name and b'"written_by": "tgg"' in file.read(400)
