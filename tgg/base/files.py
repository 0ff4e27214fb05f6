"""Where outputs and caches go, written so that an interruption leaves no half-file."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or a folder at, then move it to `path`."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    old = draft.with_suffix(".old.partial")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(old)
        draft.replace(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def cache_folder(name: str) -> Path:
    """A folder in the per-user cache, which DVC never deletes."""
    folder = Path(os.environ.get("TGG_CACHE") or user_cache_path("tgg")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
