"""A model's two files. Their checksum shows that they belong together, and that tgg wrote them."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.writing.drafts import current
from tgg.core.writing.files import as_json, read_json
from tgg.core.writing.outputs import Output, Record

FORMAT = 4
MANIFEST, ARRAYS = "model.json", "arrays.safetensors"
# Where a release that was killed in mid-write left a model's arrays.
STRANDED_ARRAYS = ".next.safetensors"
READ_ATTEMPTS = 5
Manifest = dict[str, Any]


@dataclass(frozen=True)
class ModelOutput(Output):
    """A model's folder, in which a model that was taught is replaced only by one that grew from it.

    `origins` has the checksums of the models that the new one was opened from or saved as, or is
    None to replace any. A model that is saved apart from the one it was opened from notes that one
    as its `parent`. So the same command can be run again with other examples, as long as nothing
    was taught on top.
    """

    record: str = MANIFEST
    alone: bool = True
    origins: Collection[str | None] | None = ()
    parent: str | None = None

    def check(self, names: Iterable[str] = (MANIFEST, ARRAYS)) -> None:
        super().check(names)
        if self.force or self.origins is None or not (checksum := checksum_in(self.path)):
            return
        manifest = _read_manifest(self.path)
        is_kin = checksum in self.origins or manifest.get("parent", "") == self.parent
        if not is_kin and manifest.get("edited", True):  # Format 1 does not say.
            raise TggError(
                f"{self.path}: the model there was changed after it was fitted, by tgg add, remove "
                "or label, and what it was taught would be lost. Choose another path, teach that "
                "model with tgg add, or replace it with --force."
            )

    def unchanged(self, names: Iterable[str]) -> Record:
        with suppress(TggError):
            checksum = read_folder(self.path)[0]["sha256"]
            return {name: [checksum] for name in names}
        return {}

    def recorded(self) -> Record:
        return {}

    @contextmanager
    def _recording(self, draft: Path, names: list[str]) -> Iterator[None]:
        yield  # The manifest's checksum is the record.
        (self.path / STRANDED_ARRAYS).unlink(missing_ok=True)


def write_folder(output: ModelOutput, manifest: Manifest, arrays: bytes) -> str:
    """Write both files, and return their checksum."""
    manifest = manifest | ({"parent": output.parent} if output.parent else {})
    checksum = _checksum(manifest, arrays)
    # Writing the same model again loses nothing.
    output = replace(output, origins=[*(output.origins or ()), checksum])
    output.write({MANIFEST: as_json(manifest | {"sha256": checksum}), ARRAYS: arrays})
    return checksum


def has_model(folder: Path) -> bool:
    return current(folder, MANIFEST).is_file()


def refuse_taught(folder: Path) -> None:
    """Refuse to let a pipeline's run replace a model that a user has since changed."""
    if checksum_in(folder) and _read_manifest(folder).get("edited"):
        raise TggError(
            f"{folder}: this model was changed after the pipeline wrote it, by tgg add, remove or "
            "label, and a run would replace it. Move it to a folder of your own, such as "
            "my-model, or delete it if you do not need it."
        )


def checksum_in(folder: Path) -> str | None:
    with suppress(TggError, OSError):
        return _read_manifest(folder).get("sha256")
    return None


def read_folder(folder: Path) -> tuple[Manifest, bytes]:
    for _ in range(READ_ATTEMPTS):  # A writer may come between our reads of the two files.
        manifest = _read_manifest(folder)
        content = {key: value for key, value in manifest.items() if key != "sha256"}
        for name in (ARRAYS, STRANDED_ARRAYS):
            with suppress(FileNotFoundError):
                arrays = current(folder, name).read_bytes()
                if _checksum(content, arrays) == manifest.get("sha256"):
                    return manifest, arrays
    if not current(folder, ARRAYS).is_file():
        raise _damaged(folder, f"{ARRAYS} is missing")
    raise _damaged(folder, f"{MANIFEST} and {ARRAYS} do not match their checksum")


def _read_manifest(folder: Path) -> Manifest:
    for _ in range(READ_ATTEMPTS):  # A writer may move the file after we have found it.
        try:
            manifest: Manifest = read_json(current(folder, MANIFEST))
            version = manifest["format"]
            break
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            continue
        except (ValueError, KeyError, TypeError):
            raise _damaged(folder, f"{MANIFEST} cannot be read") from None
    else:
        raise TggError(
            f"{folder}: there is no model here (no {MANIFEST}). "
            "Give the folder that tgg fit wrote, or a project's data/model."
        )
    if not isinstance(version, int):
        raise TggError(f"{folder / MANIFEST}: that is another tool's model. Give one of tgg's.")
    if not 1 <= version <= FORMAT:
        raise TggError(
            f"{folder / MANIFEST}: the model has format version {version}, and this tgg reads "
            f"versions up to {FORMAT}. Upgrade tgg."
        )
    return manifest


def _checksum(manifest: Manifest, arrays: bytes) -> str:
    checksum = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    checksum.update(arrays)
    return checksum.hexdigest()


def _damaged(folder: Path, problem: str) -> TggError:
    return TggError(f"{folder}: the model is damaged: {problem}. Copy it again, or train again.")
