"""Turning an opened image of any depth or mode into what an encoder takes: upright 8-bit RGB.

A frame is an image of more than 8 bits. Its file does not say which values are black and white, so
a model keeps a scale for frames of integers, and one for frames of floats.

An export holds a copy of this file, which therefore imports only NumPy and Pillow.
"""

import math
import re
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# (a kind of frame, its black, its white). None in the models of releases that kept no scale.
Scales = tuple[tuple[str, float, float], ...] | None

FRAME_KINDS = INTEGERS, FLOATS = "integers", "floats"
# Three times what most encoders see, so that their own resizing decides the pixels.
SHORTEST_SIDE = 672
# Encoders that scale the short side would blow a thin strip up past any memory.
MOST_ASPECT_RATIO = 32
USUAL_BIT_DEPTHS = (8, 10, 12, 14, 16)
MOST_OVERSHOOT = 0.25  # Filters leave floats up to this far outside 0 to 1.
LEAST_SPAN = 0.125  # Values that span less than this share of a usual scale are in other units.
# A frame's range leaves out this share of its pixels at each end, for clusters of faulty ones.
FAULTY_PIXEL_SHARE = 1e-4
# A colour with every channel at this level or above can hardly be seen on white.
PALE_LEVEL = 232
# A shape shows on white if its coloured area is this share of its pale area, as with shading.
VISIBLE_COLOUR_SHARE = 1 / 3
GROUND_FOR_PALE_SHAPES = (96, 96, 96)
BITS_PER_SAMPLE_TAG, ORIENTATION_TAG = 258, 274
TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Pixels(NamedTuple):
    """An upright image. A frame also has its full `values`, and any depth that its file states."""

    image: Image.Image
    values: NDArray[Any] | None = None
    kind: str = ""
    bits: int | None = None


def has_deep_colour(image: Image.Image) -> bool:
    """Say whether a file has 16 bits of colour. Pillow forgets this once the image is loaded."""
    return bool(re.search(r"(RGB|LA|CMYK)\w*;16[BLN]", str(getattr(image, "tile", ""))))


def kind_of_frame(image: Image.Image) -> str:
    """Give INTEGERS or FLOATS for a frame, and "" for an image of 8 bits."""
    if image.mode == "F":
        return FLOATS
    return INTEGERS if image.mode.startswith("I") or has_deep_colour(image) else ""


def read_pixels(image: Image.Image) -> Pixels:
    kind = kind_of_frame(image)
    if has_deep_colour(image):
        lower = _lower_bytes(image)
        upper = np.asarray((image := _upright(image)).convert("RGB"))
        values = upper.astype(np.uint16) << 8 | (upper if lower is None else lower)
        return Pixels(image, values, kind)
    bits = 12 if getattr(image, "tag_v2", {}).get(BITS_PER_SAMPLE_TAG) == (12,) else None
    image = _upright(image)
    return Pixels(image, np.asarray(image) if kind else None, kind, bits)


def as_rgb(loaded: Pixels, scales: Scales) -> Image.Image:
    """Scale a frame to 8 bits, fill what is transparent, and shrink a large or very long image."""
    image = loaded.image
    if loaded.values is not None:
        image = _scaled_by_brightest(loaded) if scales is None else _scaled(loaded, scales)
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        ground = GROUND_FOR_PALE_SHAPES if _is_pale_shape(image, scales is None) else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if (factor := min(image.size) // SHORTEST_SIDE) > 1:
        image = image.reduce(factor)
    if max(image.size) > (longest := MOST_ASPECT_RATIO * min(image.size)):
        image = image.resize((min(image.width, longest), min(image.height, longest)))
    return image


def range_of(frame: Pixels) -> tuple[float, float]:
    """Give the lowest and highest values that fill 2 by 2 pixels, so hot pixels do not count."""
    if frame.bits:
        return 0, 2**frame.bits - 1
    ends = []
    for inner, side in ((np.maximum, 1), (np.minimum, -1)):
        blocks: Any = frame.values
        blocks = inner(blocks[1:], blocks[:-1]) if blocks.shape[0] > 1 else blocks
        blocks = inner(blocks[:, 1:], blocks[:, :-1]) if blocks.shape[1] > 1 else blocks
        if not len(blocks := blocks[np.isfinite(blocks)]):
            return 0, 0
        faulty = int(FAULTY_PIXEL_SHARE * len(blocks))
        rank = faulty if side > 0 else -1 - faulty
        ends.append(float(np.partition(blocks, rank)[rank]))
    return min(ends), max(ends)


def scale_for(kind: str, low: float, high: float) -> tuple[float, float]:
    """Choose black and white for that range: a usual depth's, or else round numbers around it.

    Either way they have room to spare, and a few more frames seldom change them.
    """
    whites = [2.0**bits for bits in USUAL_BIT_DEPTHS if high < 2**bits]
    if kind == FLOATS and high <= 1 + MOST_OVERSHOOT:
        whites = [1.0]
    starts_near_zero = low >= -MOST_OVERSHOOT * high
    if whites and starts_near_zero and (high - low >= LEAST_SPAN * whites[0] or low == high):
        return 0.0, whites[0]
    step = 2.0 ** math.floor(math.log2((high - low or abs(high)) / 4))
    black, white = (math.floor(low / step) - 1) * step, (math.ceil(high / step) + 1) * step
    return max(black, 0.0) if low >= 0 else black, white


def scale_of(frame: Pixels, scales: Scales) -> tuple[float, float]:
    """Give the model's black and white for this kind of frame, or else choose from its range."""
    for kind, black, white in scales or ():
        if kind == frame.kind:
            return black, white
    low, high = range_of(frame)
    return scale_for(frame.kind, min(low, 0), high)


def _scaled(frame: Pixels, scales: Scales) -> Image.Image:
    black, white = scale_of(frame, scales)
    with np.errstate(all="ignore"):
        levels = (np.asarray(frame.values, np.float32) - black) * (256 / (white - black))
    image = Image.fromarray(np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8))
    if levels.ndim == 3 and frame.image.has_transparency_data:
        image.putalpha(frame.image.convert("RGBA").getchannel("A"))
    return image


def _scaled_by_brightest(frame: Pixels) -> Image.Image:
    """Scale a frame by its brightest pixel, as models of releases without scales expect."""
    values: Any = frame.values
    if values.ndim == 3:
        if values.max() >= 2**14:
            return frame.image
        values = values & 0xFF00
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high, is_float = float(values.min()), float(values.max()), frame.kind == FLOATS
    if is_float and low >= -MOST_OVERSHOOT * high and LEAST_SPAN <= high <= 1 + MOST_OVERSHOOT:
        levels = (values.clip(0, 1) * 255).round()
    elif low < 0 or high >= 2**16 or (is_float and 0 < high < 255 * LEAST_SPAN):
        levels = ((values.astype(np.float64) - low) * (255 / (high - low or 1))).round()
    else:
        bits = frame.bits or next(depth for depth in USUAL_BIT_DEPTHS if high < 2**depth)
        levels = values.astype(np.uint16) >> bits - 8
    return Image.fromarray(levels.astype(np.uint8))


def _is_pale_shape(image: Image.Image, only_if_blank: bool) -> bool:
    """Say whether an RGBA image is a shape that is mostly pale, as its outline is.

    A page with clear corners is no shape. `only_if_blank` is for models of earlier releases, which
    learned from whatever could be seen on white, however faint.
    """
    pixels = np.asarray(image)
    alpha, darkest = pixels[..., 3], np.minimum.reduce([pixels[..., at] for at in range(3)])
    is_pale = darkest >= (255 if only_if_blank else PALE_LEVEL)
    pale, coloured = (int(alpha[where].sum()) for where in (is_pale, ~is_pale))
    clear = 255 * alpha.size - pale - coloured
    if coloured >= min(VISIBLE_COLOUR_SHARE * pale, clear) or (only_if_blank and coloured):
        return False
    pale_outline = 0  # Its length, less that of the coloured outline.
    for opacity, pales in ((alpha, is_pale), (alpha.T, is_pale.T)):
        steps = np.diff(opacity.astype(np.int16), axis=0)
        inside_is_pale = np.where(steps > 0, pales[1:], pales[:-1])
        pale_outline += int(np.where(inside_is_pale, abs(steps), -abs(steps)).sum())
    return pale_outline > 0


def _lower_bytes(image: Any) -> NDArray[Any] | None:
    """Read the lower 8 of 16 bits of colour, which Pillow drops, by swapping the byte order."""
    reopened: Any = Image.open(image.fp, formats=[image.format])
    for at, tile in enumerate(reopened.tile):
        layout, *more = [tile[3]] if isinstance(tile[3], str) else tile[3]
        if is_grey := layout == "LA;16B":
            layout = "RGBA"  # Its four bytes as they lie, of which the second is wanted.
        elif re.fullmatch(r"RGB[AX]?;16[BLN]", layout):
            order = sys.byteorder[0].upper() if layout[-1] == "N" else layout[-1]
            layout = layout[:-1] + ("L" if order == "B" else "B")
        else:
            return None
        arguments = (layout, *more) if more else layout
        reopened.tile[at] = getattr(tile, "_make", tuple)([*tile[:3], arguments])
    return np.asarray(_upright(reopened))[..., [1, 1, 1] if is_grey else [0, 1, 2]]


def _upright(image: Image.Image) -> Image.Image:
    """Undo the camera's turn. Pillow's `exif_transpose` would fail on any oddly typed tag."""
    image.load()  # A TIFF turns itself here, and then drops the tag.
    turn = TURN_BY_ORIENTATION.get(image.getexif().get(ORIENTATION_TAG, 1))
    return image.copy() if turn is None else image.transpose(turn)
