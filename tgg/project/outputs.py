"""Keeping users' files out of the places that DVC deletes before it runs a stage."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tgg.core.base import layout
from tgg.core.base.errors import TggError, some
from tgg.core.base.params_file import read_yaml
from tgg.core.base.pipeline_file import outputs_of
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.writing.drafts import is_scratch
from tgg.core.writing.files import file_digest, read_json
from tgg.core.writing.privacy import barriers_of, close_folder
from tgg.heads.storage.model_folder import refuse_taught
from tgg.project.template import PIPELINES, installed_pipeline, stages_in
from tgg.project.yaml_text import editable_yaml

DVC_CACHE, SHA256_LETTERS = Path(".dvc/cache"), 64


def check_project(settings: Settings, upgrade: Mapping[Path, str] | None = None) -> None:
    """Refuse to run the project in the working directory if that would lose a user's file.

    `upgrade` has the text of the files that are about to change.
    """
    sources = [Path(path) for path in (settings.source, settings.words.source) if path != NO_SOURCE]
    names = [name for name in PIPELINES if Path(name).is_file()]
    check_outputs(Path(), {name: _our_stages(name, upgrade or {}) for name in names}, sources)
    if barriers := barriers_of(sources):  # DVC's own copies are readable by all.
        for folder in (layout.DATA, DVC_CACHE):
            close_folder(folder, barriers)


def _our_stages(name: str, upgrade: Mapping[Path, str]) -> dict[str, Any]:
    """A pipeline of the stages of tgg's that the project's owner has not removed."""
    path = Path(name)
    kept = stages_in(name, editable_yaml(upgrade[path]) if path in upgrade else read_yaml(path))
    return {"stages": {k: s for k, s in installed_pipeline(name)["stages"].items() if k in kept}}


def check_outputs(
    folder: Path, pipelines: Mapping[str, Any], sources: list[Path], others: Sequence[Path] = ()
) -> None:
    """Refuse where one of tgg's stages would delete a file that it did not write, or an edit.

    `others` are further files at risk, to be named with those.
    """
    folder = folder.resolve()
    _refuse_overlap(folder / layout.REPORTS, sources)
    at_risk: list[Path] = []
    for name, pipeline in pipelines.items():
        written = _locked_outputs((folder / name).with_suffix(".lock"), pipeline)
        for key, output, _ in outputs_of(pipeline, (folder / name).parent):
            _refuse_overlap(output, sources)
            refuse_taught(output)
            was_started = (folder / layout.STARTED / key).exists()
            at_risk += _users_files(output, was_started or output in written)
            if _was_edited(output, written.get(output), folder, key):
                at_risk.append(output)
    if at_risk := [*at_risk, *others]:
        names = (
            str(path.relative_to(folder) if path.is_relative_to(folder) else path)
            for path in at_risk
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


def _locked_outputs(lock: Path, pipeline: Any) -> dict[Path, str | None]:
    """Each output that the lock file has, with its MD5."""
    records = (read_yaml(lock) or {}).get("stages", {}) if lock.exists() else {}
    return {
        (lock.parent / stage.get("wdir", ".") / output["path"]).resolve(): output.get("md5")
        for key, stage in pipeline["stages"].items()
        for output in records.get(key, {}).get("outs", [])
    }


def _was_edited(output: Path, locked: str | None, folder: Path, stage: str) -> bool:
    """Whether a table that people open differs from every version that DVC has kept of it."""
    if not (locked and output.suffix == ".csv" and output.is_file()):
        return False
    started, ended = (folder / marks / stage for marks in (layout.STARTED, layout.ENDED))
    if started.exists() and not (ended.exists() and ended.stat().st_mtime < output.stat().st_mtime):
        return False  # The stage wrote it, and was stopped before DVC could note that.
    found = file_digest(output, "md5")
    return (
        found != locked and not (folder / DVC_CACHE / "files/md5" / found[:2] / found[2:]).exists()
    )


def _users_files(output: Path, was_written: bool) -> list[Path]:
    """The files at an output's path that tgg did not write."""
    if not output.is_dir():
        return [output] if output.exists() and not (was_written or _is_ours(output)) else []
    return [
        path
        for path in sorted(output.rglob("*"))
        if not path.is_dir()
        and not (is_scratch(path) or path.name == ".DS_Store")
        and not (was_written and any(map(path.match, layout.STAGE_FILE_PATTERNS)))
    ]


def _is_ours(path: Path) -> bool:
    """Recognise by their content the outputs that tgg may write without DVC noting it."""
    if path.name == layout.WATCHED.name:
        with suppress(ValueError, AttributeError):
            return bool(read_json(path).keys() <= {"encoders", "photos"})
    if path.name == layout.LOSS_FILES.name:
        with suppress(ValueError, AttributeError, TypeError):
            return all(len(digest) == SHA256_LETTERS for digest in read_json(path).values())
    with path.open("rb") as file:
        return path.name == layout.INSTANCE_GRAPH.name and b'"written_by": "tgg"' in file.read(400)
