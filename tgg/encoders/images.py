"""Finding images in folders, so that no other file is passed over in silence."""

import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from tgg.base.errors import some, warn
from tgg.encoders.decoding import decode

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".gif"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif", ".jp2", ".j2k"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".pcx", ".psd", ".qoi", ".ico"}
LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__pycache__"}


def is_hidden(name: str) -> bool:
    """Whether a file or folder is litter, left by a system and not by the user."""
    return (
        name.startswith((".", "__MACOSX", "@eaDir"))
        or name.lower() in LITTER
        or name.endswith(":Zone.Identifier")
    )


def find_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Files at any depth and behind links, in a fixed order, without litter."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):  # A link back up would never end.
        return
    with os.scandir(folder) as entries:
        paths = sorted(folder / entry.name for entry in entries if not is_hidden(entry.name))
    folders = {path: None for path in paths if path.is_dir()}
    yield from (path for path in paths if path not in folders)
    for path in folders:
        yield from find_files(path, (*above, real))


def find_images(folder: Path) -> Iterator[Path]:
    """The images among those files. The others are named at the end."""
    others = []
    for path in find_files(folder):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            yield path
        else:
            others.append(path.relative_to(folder).as_posix())
    if others:
        warn(
            f"{folder}: these are not named as images, and are left out: {some(others)}. "
            "Save any that are photos as JPEG or PNG."
        )


def open_image(source: Path | bytes) -> Image.Image:
    """Upright and in RGB, with transparent parts white."""
    return decode(source).image
