"""Writing outputs so that no interruption or second writer loses a file."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from tgg.base.errors import TggError

DRAFT = re.compile(r"\..+?\.(\d{1,9})(-\w+)?\.partial")
# A draft's writer holds this file's lock. A process id would mean nothing on another machine.
DRAFT_LOCK = ".writer.lock"
# A draft with no such file is being started, or is an earlier release's, which took no lock.
UNLOCKED_SECONDS = 24 * 3_600


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or a new folder at, then move it to `path` in one step."""
    target = path.resolve()
    with _drafts_beside(path) as folder:
        yield (draft := folder / target.name)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """None is replaced until all are written, and old files never stand beside new ones."""
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
        return
    targets = {name: (folder / name).resolve() for name in files}
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(_drafts_beside(folder / name)) for name in files}
        for name, content in files.items():
            (drafts[name] / "new").write_bytes(content)
        with ExitStack() as undo:
            for name, target in targets.items():
                if target.exists():
                    shutil.copymode(target, drafts[name] / "new")
                    undo.callback(target.replace(drafts[name] / "old").replace, target)
            for name, target in targets.items():
                undo.callback((drafts[name] / "new").replace(target).unlink)
            undo.pop_all()


@contextmanager
def _drafts_beside(path: Path) -> Iterator[Path]:
    target = path.resolve()
    prefix = f".{target.name[:40]}.{os.getpid()}-"
    _make_parent(path)
    try:
        remove_dead_drafts(target.parent)
        # The folder is private, so a draft is never more readable than what it replaces.
        with (
            tempfile.TemporaryDirectory(".partial", prefix, target.parent) as folder,
            FileLock(Path(folder, DRAFT_LOCK)),
        ):
            Path(folder, "locked").mkdir()  # Only now may others judge by the lock.
            yield Path(folder, "locked")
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
        with suppress(OSError):  # That includes a lock which is held.
            if not DRAFT.fullmatch(path.name):
                continue
            if (path / "locked").exists():
                FileLock(path / DRAFT_LOCK, timeout=0).acquire().lock.release()
            elif time.time() - path.stat().st_mtime < UNLOCKED_SECONDS:
                continue
            shutil.rmtree(path) if path.is_dir() else path.unlink()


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
