"""Putting new files in place so that no error, kill or second writer leaves a mix or loses one.

Files are written in a hidden draft folder, under a lock. One file, or a whole new folder, then
takes its place in a single rename. Several files go into an existing folder in three steps:

1. The files that they replace move to `aside/`, so that old and new never stand together.
2. `new/` is renamed to `ready/`. From here on, the new files count.
3. They move out of `ready/`.

Whoever next holds the lock undoes step 1 or finishes step 3, and `current` finds a file meanwhile.
"""

import os
import shutil
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tgg.core.base.errors import disk_full_code
from tgg.core.writing.privacy import Barriers, hidden_bits

DRAFT, LOCK = ".tgg-draft", ".tgg-lock"
NEW, READY, ASIDE = "new", "ready", "aside"
MOST_NAME_BYTES = 200  # Most disks allow 255, and hidden names add to the output's own.


@dataclass(frozen=True)
class Draft:
    """`target` is the file or folder to make, and `root` the hidden folder in which it is made."""

    target: Path
    root: Path

    @property
    def path(self) -> Path:
        """Where to write the file, or the folder's files. Scratch files may go beside it."""
        return self.root / NEW

    def commit(self, barriers: Barriers, stale: Collection[str] = ()) -> None:
        """Put the draft in place, and remove the folder's `stale` files."""
        hidden = hidden_bits(barriers, self.target, self.root.stat().st_gid)
        for path in [self.path, *self.path.rglob("*")]:
            _prepare(path, self.target / path.relative_to(self.path), hidden)
        if self.root.parent != self.target:
            if self.path.is_dir():
                self.target.unlink(missing_ok=True)
            self.path.replace(self.target)
            return
        names, ready = files_in(self.path), self.root / READY
        shutil.copymode(self.target, self.root)  # Readers may now need to look in here.
        for name in [*names, *stale]:
            if os.path.lexists(self.target / name):
                _move(self.target, self.root / ASIDE, name)
        with ExitStack() as undo:
            undo.callback(self.path.replace(ready).replace, self.path)
            for name in names:
                _move(ready, self.target, name)
                undo.callback(_move, self.target, ready, name)
            undo.pop_all()
        for folder in {self.target / name for path in stale for name in Path(path).parents[:-1]}:
            with suppress(OSError):  # Only one that is now empty goes.
                folder.rmdir()


@contextmanager
def drafted(path: Path, is_folder: bool = False) -> Iterator[Draft]:
    """A draft that is thrown away at the end, unless it was committed."""
    target = path.resolve()
    with locked(path):
        root = target / DRAFT if is_folder and target.is_dir() else beside(target, DRAFT)
        try:
            try:
                root.mkdir()
                root.chmod(0o700)  # Not by mkdir, whose owner-only list Windows would hand down.
                if is_folder:
                    (root / NEW).mkdir()
                yield Draft(target, root)
            finally:
                _settle(root)
        except OSError as error:
            if error.filename is None or DRAFT in str(error.filename):
                raise OSError(error.errno, error.strerror or str(error), str(path)) from None
            raise
        except Exception as error:  # Libraries wrap the system's error in their own.
            if code := disk_full_code(error):
                raise OSError(code, os.strerror(code), str(path)) from None
            raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make other writers of `path` wait, and clear up after killed ones. A thread may nest it."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"its folder cannot be made ({error.strerror})"
        raise OSError(error.errno, problem, str(path)) from None
    with ExitStack() as held:
        try:
            _sweep(target.parent)
            if not target.is_dir():
                held.enter_context(_holding(beside(target, LOCK)))
            if target.is_dir():  # It may have been made while we waited.
                held.enter_context(_holding(target / LOCK))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield


def current(folder: Path, name: str) -> Path:
    """Where one of the folder's files is, even while a writer is at work or after it was killed."""
    waiting = _waiting(folder / DRAFT) / name
    return waiting if os.path.exists(waiting) else folder / name  # noqa: PTH110


def beside(target: Path, ending: str) -> Path:
    """A hidden neighbour that belongs to `target`."""
    name = os.fsencode(target.name)
    stem = target.name if len(name) <= MOST_NAME_BYTES else f"{zlib.crc32(name):x}"
    return target.with_name(f".{stem}{ending}")


def is_scratch(path: Path) -> bool:
    return any(part.endswith((DRAFT, LOCK)) for part in path.parts)


def files_in(folder: Path) -> list[str]:
    """At any depth, with links counted as files."""
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _prepare(new: Path, old: Path, hidden: int) -> None:
    """A file keeps the mode of the one that it replaces, and reaches the disk before that goes."""
    if replaces := new.is_file() and old.is_file():
        with new.open("ab") as file:
            os.fsync(file.fileno())
    mode = (old if replaces else new).stat().st_mode & ~hidden
    if mode != new.stat().st_mode:
        new.chmod(mode)


def _move(source: Path, destination: Path, name: str) -> None:
    for folder in reversed(Path(name).parents):
        if not (destination / folder).is_dir():
            (destination / folder).mkdir((source / folder).stat().st_mode | 0o700)
    (source / name).replace(destination / name)


def _waiting(root: Path) -> Path:
    return root / (READY if os.path.exists(root / READY) else ASIDE)  # noqa: PTH110


def _settle(root: Path) -> None:
    """Put back, or in place, what waits in a draft, and delete the rest. Nothing is replaced."""
    if not root.exists():
        return
    for name in files_in(waiting := _waiting(root)):
        if not os.path.lexists(root.parent / name):
            _move(waiting, root.parent, name)
    if (root / ASIDE).exists():  # First, or a kill here would bring old files back.
        shutil.rmtree(root / ASIDE)
    shutil.rmtree(root)


@contextmanager
def _holding(path: Path, wait: bool = True) -> Iterator[None]:
    """The lock of a draft. Whoever newly gets it knows that any draft there is dead."""
    with FileLock(path, is_singleton=True) if wait else FileLock(path, timeout=0) as lock:
        is_outermost = lock.lock_counter == 1
        try:
            if is_outermost:
                _settle(path.with_name(path.name.removesuffix(LOCK) + DRAFT))
            yield
        finally:
            if is_outermost:
                with suppress(OSError):
                    path.unlink()


def _sweep(folder: Path) -> None:
    """Clear away what killed writers of other outputs left, since it may hold private rows."""
    for path in folder.glob("*.tgg-*"):
        if path.name.endswith((DRAFT, LOCK)):
            lock = path.with_name(path.name.rpartition(".")[0] + LOCK)
            with suppress(OSError), _holding(lock, wait=False):  # A held lock is an OSError too.
                pass
