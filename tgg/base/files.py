"""Writing outputs so that no interruption or second writer loses a file."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock
from platformdirs import user_cache_path

from tgg.base.errors import TggError

DRAFT = re.compile(r"\..+?\.(?P<process>\d{1,9})(-\w+)?\.partial")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or a new folder at, then move it to `path` in one step."""
    target = path.resolve()
    prefix = f".{target.name[:40]}.{os.getpid()}-"
    _make_parent(path)
    try:
        remove_dead_drafts(target.parent)
        # The folder is private, so a draft is never more readable than what it replaces.
        with tempfile.TemporaryDirectory(".partial", prefix, target.parent) as folder:
            yield (draft := Path(folder, target.name))
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.filename is None or prefix in str(error.filename):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        raise


def _make_parent(path: Path) -> None:
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            error.errno, f"its folder cannot be made ({error.strerror})", str(path)
        ) from None


def remove_dead_drafts(folder: Path) -> None:
    """Clear away what killed commands left."""
    for path in folder.glob(".*.partial"):
        if (found := DRAFT.fullmatch(path.name)) and not _is_running(int(found["process"])):
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_running(process: int) -> bool:
    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make other writers of `path` wait. The same thread may take it again."""
    target = path.resolve()
    _make_parent(path)
    lock = FileLock(target.with_name(f".{target.name[:100]}.lock"), is_singleton=True)
    try:
        lock.acquire()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def check_replaceable(path: Path, kind: str, is_ours: Callable[[Path], bool], force: bool) -> None:
    """An output may replace an empty file, or an earlier output of its kind."""
    if path.is_dir():
        raise TggError(f"{path}: that is a folder. Give the name of a file.")
    if force or not path.exists() or not path.stat().st_size:
        return
    with suppress(ValueError, LookupError, TypeError, OSError):
        if is_ours(path):
            return
    raise TggError(
        f"{path}: it exists, and is not {kind} that tgg wrote. "
        "Choose another path, or replace it with --force."
    )


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def cache_folder(name: str) -> Path:
    """A folder in the per-user cache, which DVC never deletes."""
    folder = Path(os.environ.get("TGG_CACHE") or user_cache_path("tgg")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
