"""An image of any depth or mode as a viewer would show it: upright, in 8-bit RGB, and small."""

import io
import re
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from tgg.base import limits
from tgg.base.errors import TggError
from tgg.base.vectors import Array

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".gif"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif", ".jp2", ".j2k"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".pcx", ".psd", ".qoi", ".ico"}
# Three times what most encoders see, so that their own resizing decides the pixels.
SHORTEST_SIDE = 672
# Encoders that scale the short side would blow a thin strip up past any memory.
MOST_ASPECT = 32
DEPTHS = (8, 10, 12, 14, 16)
# Filters leave floats a little outside 0 to 1. A picture dimmer than that share is in other units.
OVERSHOOT, DIMMEST = 0.25, 0.125
BITS_PER_SAMPLE, ORIENTATION = 258, 274
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
HEIC_STARTS = {b"ftyp" + brand for brand in (b"heic", b"heix", b"hevc", b"mif1", b"msf1")}
UNKNOWN_RANGE = "To choose the brightness yourself, save such images with 8 bits"

_opening = Lock()


class Decoded(NamedTuple):
    """`note` says what had to be assumed."""

    image: Image.Image
    note: str = ""


def open_image(source: Path | bytes) -> Image.Image:
    return decode(source).image


def decode(source: Path | bytes | Image.Image) -> Decoded:
    """Raises a TggError whose message is the reason alone."""
    try:
        if isinstance(source, Image.Image):
            _check_size(source)
            return _as_shown(source, False)
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            return _as_shown(*_open(file))
    except (TggError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise TggError("it is damaged, or in a format that is not known") from None
    except Exception as error:  # Pillow raises many kinds, by format and by where the damage lies.
        raise TggError(" ".join(str(error).split()) or "it is damaged") from None


@cache
def _formats() -> list[str]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return [name for name in Image.ID if name != "EPS"]  # That one is a program, and is run.


def _open(file: io.BufferedIOBase) -> tuple[Image.Image, bool]:
    """The image, and whether it has 16 bits of colour, of which Pillow keeps the upper 8."""
    with _opening, warnings.catch_warnings(action="ignore"):
        # Pillow's own limit is global, and below a 200-megapixel phone's. Ours stands in for it.
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, limits.PIXELS
        try:
            image = Image.open(file, formats=_formats())  # type: ignore[arg-type]
            _check_size(image)
            deep_colour = bool(re.search(r"(RGB|LA|CMYK)\w*;16[BLN]", str(image.tile)))
            image.draft(None, (SHORTEST_SIDE, SHORTEST_SIDE))
            if theirs and image.width * image.height > theirs:
                image.load()
        except Image.DecompressionBombError:
            raise _too_large() from None
        except UnidentifiedImageError:
            file.seek(4)
            if file.read(8) in HEIC_STARTS and "HEIF" not in _formats():
                raise TggError('it is a HEIC photo; for those, run pip install ".[heic]"') from None
            raise
        finally:
            Image.MAX_IMAGE_PIXELS = theirs
    return image, deep_colour


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > limits.PIXELS:
        raise _too_large()


def _too_large() -> TggError:
    return TggError(f"it has more than the limit of {limits.PIXELS:,} pixels; scale it down")


def _as_shown(image: Image.Image, deep_colour: bool) -> Decoded:
    declared = getattr(image, "tag_v2", {}).get(BITS_PER_SAMPLE)
    image, note = _upright(image), ""
    if image.mode.startswith(("I", "F")):
        pixels, note = _eight_bits(np.asarray(image), 12 if declared == (12,) else 16)
        image = Image.fromarray(pixels)
    elif deep_colour and (colours := np.asarray(image.convert("RGB"))).max() < 64:
        pixels, note = _eight_bits(colours.astype(np.uint16) << 8, 16)
        image = Image.fromarray(pixels)
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if (factor := min(image.size) // SHORTEST_SIDE) > 1:
        image = image.reduce(factor)
    if max(image.size) > (longest := MOST_ASPECT * min(image.size)):
        image = image.resize((min(image.width, longest), min(image.height, longest)))
    return Decoded(image, note)


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` rewrites every tag, and fails on any that is oddly typed."""
    image.load()  # A TIFF turns itself here, and then drops the tag.
    turn = TURNS.get(image.getexif().get(ORIENTATION, 1))
    return image.copy() if turn is None else image.transpose(turn)


def _eight_bits(pixels: Array, declared: int) -> tuple[Array, str]:
    """Cameras put 10, 12 or 14 bits in 16, and their files do not say so."""
    pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    low, high = float(pixels.min()), float(pixels.max())
    is_float = pixels.dtype.kind == "f"
    if is_float and low >= -OVERSHOOT * high and DIMMEST <= high <= 1 + OVERSHOOT:
        return (pixels.clip(0, 1) * 255).round().astype(np.uint8), ""
    if low < 0 or high >= 2**16 or (is_float and 0 < high < 255 * DIMMEST):
        stretched = (pixels.astype(np.float64) - low) * (255 / (high - low or 1))
        note = f"values fit no usual range, and are stretched from black to white. {UNKNOWN_RANGE}"
        return stretched.round().astype(np.uint8), note
    bits = 12 if declared == 12 else next(depth for depth in DEPTHS if high < 2**depth)
    note = f"values fill only {bits} bits, and are read as {bits}-bit. {UNKNOWN_RANGE}"
    return (pixels.astype(np.uint16) >> bits - 8).astype(np.uint8), "" if bits == declared else note
