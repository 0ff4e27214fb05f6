"""Finding images in folders, and opening them as a viewer would show them."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

# HEIC is listed so that such photos are named as unreadable, not passed over in silence.
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".avif", ".ppm", ".pgm", ".heic"}
LONGEST_SIDE = 1_024


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "@eaDir"))


def find_images(folder: Path) -> Iterator[Path]:
    """Images at any depth, in a fixed order. Hidden and other files are passed over."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        for name in sorted(files):
            if not is_hidden(name) and Path(name).suffix.lower() in IMAGE_SUFFIXES:
                yield Path(parent, name)


def open_image(path: Path | io.BytesIO) -> Image.Image:
    """Upright and in RGB, with transparent parts white."""
    with Image.open(path) as file:
        file.draft(None, (LONGEST_SIDE // 2, LONGEST_SIDE // 2))
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # Converting 16-bit grey directly would clip it to white.
        image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype(np.uint8))
    image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
