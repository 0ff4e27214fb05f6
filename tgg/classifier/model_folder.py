"""A model's two files, replaced so that a reader always finds the old model or the new one.

The new arrays are written beside the old, replacing the manifest commits to them, and only then do
they take the old ones' name. The manifest's checksum tells a reader which to use.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tgg.base.errors import TggError, some
from tgg.base.files import (
    DRAFT,
    atomic,
    check_replaceable,
    locked,
    read_json,
    write_bytes,
    write_json,
)

FORMAT = 3
MANIFEST, ARRAYS, NEXT_ARRAYS = "model.json", "arrays.safetensors", ".next.safetensors"
READ_ATTEMPTS = 3
Manifest = dict[str, Any]


def write_folder(folder: Path, manifest: Manifest, arrays: bytes, force: bool = False) -> str:
    """Returns the checksum."""
    manifest = manifest | {"sha256": _checksum(manifest, arrays)}
    with locked(folder):
        check_destination(folder, force)
        if not folder.is_dir():
            with atomic(folder) as draft:
                write_json(draft / MANIFEST, manifest)
                write_bytes(draft / ARRAYS, arrays)
                folder.unlink(missing_ok=True)
            return str(manifest["sha256"])
        if (waiting := folder / NEXT_ARRAYS).exists():  # An earlier writer was killed.
            with suppress(TggError):
                write_bytes(folder / ARRAYS, read_folder(folder)[1])
        with atomic(waiting) as draft:
            draft.write_bytes(arrays)
            if (folder / ARRAYS).exists():
                draft.chmod((folder / ARRAYS).stat().st_mode)
        write_json(folder / MANIFEST, manifest)
        waiting.replace(folder / ARRAYS)
    return str(manifest["sha256"])


def check_destination(folder: Path, force: bool) -> None:
    """Files beside a model's own are never touched."""
    if not folder.is_dir():
        check_replaceable(folder, "a model", lambda _: False, force)
    elif (folder / MANIFEST).exists() and (folder / MANIFEST).stat().st_size:
        check_replaceable(folder / MANIFEST, "a model", _is_manifest, force)
    elif not force:
        others = [
            path.name
            for path in sorted(folder.iterdir())
            if path.name not in (".DS_Store", NEXT_ARRAYS, MANIFEST)
            and not DRAFT.fullmatch(path.name)
        ]
        if others:
            raise TggError(
                f"{folder}: it exists and holds more than a model ({some(others, 3)}). "
                "Choose another path, or write into it with --force."
            )


def checksum_in(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(read_json(folder / MANIFEST)["sha256"])
    return None


def read_folder(folder: Path) -> tuple[Manifest, bytes]:
    for _ in range(READ_ATTEMPTS):  # A writer may come between our reads of the two files.
        manifest = _read_manifest(folder)
        content = {key: value for key, value in manifest.items() if key != "sha256"}
        for name in (NEXT_ARRAYS, ARRAYS):
            with suppress(FileNotFoundError):
                arrays = (folder / name).read_bytes()
                if _checksum(content, arrays) == manifest.get("sha256"):
                    return manifest, arrays
    if not (folder / ARRAYS).is_file():
        raise _damaged(folder, f"{ARRAYS} is missing")
    raise _damaged(folder, f"{MANIFEST} and {ARRAYS} do not match their checksum")


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise TggError(
            f"{folder}: there is no model here (no {MANIFEST}). "
            "Give the folder that tgg fit wrote, or a project's data/model."
        )
    try:
        manifest: Manifest = read_json(folder / MANIFEST)
        version = manifest["format"]
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None
    if not isinstance(version, int):
        raise TggError(f"{folder / MANIFEST}: that is another tool's model. Give one of tgg's.")
    if not 1 <= version <= FORMAT:
        raise TggError(
            f"{folder / MANIFEST}: the model has format version {version}, and this tgg reads "
            f"versions up to {FORMAT}. Upgrade tgg."
        )
    return manifest


def _is_manifest(path: Path) -> bool:
    return {"format", "classes", "encoding", "network", "sha256"} <= set(read_json(path))


def _checksum(manifest: Manifest, arrays: bytes) -> str:
    checksum = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    checksum.update(arrays)
    return checksum.hexdigest()


def _damaged(folder: Path, problem: str) -> TggError:
    return TggError(f"{folder}: the model is damaged: {problem}. Copy it again, or train again.")
