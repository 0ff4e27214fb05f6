"""Small helpers for files that need no guard: a stage's own, and those edited on request."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from tgg.core.writing.drafts import drafted
from tgg.core.writing.privacy import PUBLIC, Barriers
from tgg.core.writing.spreadsheet import append_rows


@contextmanager
def atomic(path: Path, barriers: Barriers = PUBLIC) -> Iterator[Path]:
    """Yield a path to write a file at, then move it to `path` in one step."""
    with drafted(path) as draft:
        yield draft.path
        draft.commit(barriers)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, as_json(content))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """For DVC and other programs, so with no byte order mark."""
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        append_rows(file, chain([header], rows))


def as_json(content: Any) -> bytes:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_digest(path: Path, kind: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, kind).hexdigest()


def cache_folder(name: str) -> Path:
    """A folder in the per-user cache, which DVC never deletes and other users cannot open."""
    root = Path(os.environ.get("TGG_CACHE") or user_cache_path("tgg"))
    for folder in (root, root / name):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)  # Earlier releases left it open.
    return folder
