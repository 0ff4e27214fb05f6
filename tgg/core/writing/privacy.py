"""Keeping an output as private as the files that its rows came from."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Barrier(NamedTuple):
    """A file or folder that keeps other users out, but for those of `group`."""

    path: Path
    group: int | None


Barriers = frozenset[Barrier]
PUBLIC: Barriers = frozenset()


def barriers_of(*sources: Any) -> Barriers:
    """What keeps others from reading these files and folders. Rows in memory have no barriers."""
    listed = (item for s in sources for item in (s if isinstance(s, list | tuple) else [s]))
    given = {item for item in listed if isinstance(item, str | os.PathLike)}
    paths = {Path(item).resolve() for item in given if os.path.exists(item)}  # noqa: PTH110
    above = {folder for path in paths for folder in path.parents}
    found = list(map(_barrier, paths | above))
    for folder in filter(Path.is_dir, paths):
        found.append(next(filter(None, map(_barrier, _visible_in(folder))), None))
    return frozenset(filter(None, found))


def hidden_bits(barriers: Barriers, path: Path, group: int) -> int:
    """The permissions that `path`, which belongs to `group`, must not give."""
    # A closed folder above the output guards it just as well.
    outside = [barrier for barrier in barriers if not path.is_relative_to(barrier.path)]
    if not outside:
        return 0
    shares_group = all(barrier.group == group for barrier in outside)
    return stat.S_IRWXO if shares_group else stat.S_IRWXO | stat.S_IRWXG


def close_folder(folder: Path, barriers: Barriers) -> None:
    """For a folder in which another program will copy such rows, with modes of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    found = folder.stat()
    if bits := found.st_mode & hidden_bits(barriers, folder.resolve(), found.st_gid):
        folder.chmod(found.st_mode & ~bits)


def _barrier(path: Path) -> Barrier | None:
    with suppress(OSError):
        found = path.stat()
        needed = stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else stat.S_IROTH
        if not found.st_mode & needed:
            return Barrier(path, found.st_gid if found.st_mode & needed << 3 else None)
    return None


def _visible_in(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(root, name) for name in (*folders, *files) if not name.startswith("."))
