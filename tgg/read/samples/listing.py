"""The files in a folder, as a person sees them."""

import os
from collections.abc import Iterator
from pathlib import Path

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".gif"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif", ".jp2", ".j2k"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".pcx", ".psd", ".qoi", ".ico"}
SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """List a folder in a fixed order, without what file managers and editors leave behind."""
    with os.scandir(folder) as found:
        kept = [
            entry
            for entry in found
            if not entry.name.startswith((".", "~$")) and entry.name.lower() not in SYSTEM_FILES
        ]
    return sorted(kept, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in entries(folder) if os.path.isdir(entry)]  # noqa: PTH112


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield every file at any depth, broken links too. Links are followed, but not in a loop."""
    if (real := folder.resolve()) in above:
        return
    below = []
    for path in map(Path, entries(folder)):
        if path.is_dir():
            below.append(path)
        else:
            yield path
    for path in below:
        yield from walk(path, above | {real})


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES
