"""An opened image of any depth or mode as an encoder should see it: upright, 8-bit RGB, and small.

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

FRAMES = INTEGERS, FLOATS = "integers", "floats"
# Three times what most encoders see, so that their own resizing decides the pixels.
SHORTEST_SIDE = 672
# Encoders that scale the short side would blow a thin strip up past any memory.
MOST_ASPECT = 32
DEPTHS = (8, 10, 12, 14, 16)
# Filters leave floats a little outside 0 to 1. A picture dimmer than that share is in other units.
OVERSHOOT, DIMMEST = 0.25, 0.125
# A frame's range leaves out this share of its pixels at each end, for clusters of faulty ones.
FAULTY_SHARE = 1e-4
# A colour with every channel at this level or above can hardly be seen on white.
PALE_LEVEL = 232
# With more colour than this, as the photo of a white thing has in its shading, white will do.
MOST_COLOUR_TO_PALE = 1 / 3
GROUND_FOR_PALE_SHAPES = (96, 96, 96)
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


class Loaded(NamedTuple):
    """An upright image. A frame also has its full `values`, and any depth that its file states."""

    image: Image.Image
    values: NDArray[Any] | None = None
    kind: str = ""
    bits: int | None = None


def has_deep_colour(image: Image.Image) -> bool:
    """Whether a file has 16 bits of colour. It can be told only until the image is loaded."""
    return bool(re.search(r"(RGB|LA|CMYK)\w*;16[BLN]", str(getattr(image, "tile", ""))))


def kind_of_frame(image: Image.Image) -> str:
    """One of FRAMES, or nothing for an image of 8 bits."""
    if image.mode == "F":
        return FLOATS
    return INTEGERS if image.mode.startswith("I") or has_deep_colour(image) else ""


def load(image: Image.Image) -> Loaded:
    kind = kind_of_frame(image)
    if has_deep_colour(image):
        lower = _lower_bytes(image)
        upper = np.asarray((image := _upright(image)).convert("RGB"))
        values = upper.astype(np.uint16) << 8 | (upper if lower is None else lower)
        return Loaded(image, values, kind)
    bits = 12 if getattr(image, "tag_v2", {}).get(BITS_PER_SAMPLE) == (12,) else None
    image = _upright(image)
    return Loaded(image, np.asarray(image) if kind else None, kind, bits)


def shown(loaded: Loaded, scales: Scales) -> Image.Image:
    image = loaded.image
    if loaded.values is not None:
        image = _as_earlier_releases(loaded) if scales is None else _scaled(loaded, scales)
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        ground = GROUND_FOR_PALE_SHAPES if _is_lost_on_white(image, scales is None) else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if (factor := min(image.size) // SHORTEST_SIDE) > 1:
        image = image.reduce(factor)
    if max(image.size) > (longest := MOST_ASPECT * min(image.size)):
        image = image.resize((min(image.width, longest), min(image.height, longest)))
    return image


def range_of(frame: Loaded) -> tuple[float, float]:
    """The lowest and highest values that fill two pixels by two, as no hot pixel or column does."""
    if frame.bits:
        return 0, 2**frame.bits - 1
    ends = []
    for inner, side in ((np.maximum, 1), (np.minimum, -1)):
        blocks: Any = frame.values
        blocks = inner(blocks[1:], blocks[:-1]) if blocks.shape[0] > 1 else blocks
        blocks = inner(blocks[:, 1:], blocks[:, :-1]) if blocks.shape[1] > 1 else blocks
        if not len(blocks := blocks[np.isfinite(blocks)]):
            return 0, 0
        faulty = int(FAULTY_SHARE * len(blocks))
        rank = faulty if side > 0 else -1 - faulty
        ends.append(float(np.partition(blocks, rank)[rank]))
    return min(ends), max(ends)


def scale_for(kind: str, low: float, high: float) -> tuple[float, float]:
    """Black and white for values in that range: a usual depth's, or else round numbers around it.

    Either way they have room to spare, and a few more frames seldom change them.
    """
    whites = [2.0**bits for bits in DEPTHS if high < 2**bits]
    if kind == FLOATS and high <= 1 + OVERSHOOT:
        whites = [1.0]
    if whites and low >= -OVERSHOOT * high and (high - low >= DIMMEST * whites[0] or low == high):
        return 0.0, whites[0]
    step = 2.0 ** math.floor(math.log2((high - low or abs(high)) / 4))
    black, white = (math.floor(low / step) - 1) * step, (math.ceil(high / step) + 1) * step
    return max(black, 0.0) if low >= 0 else black, white


def scale_of(frame: Loaded, scales: Scales) -> tuple[float, float]:
    """The model's. Where it has none, the frame's own range decides, from zero."""
    for kind, black, white in scales or ():
        if kind == frame.kind:
            return black, white
    low, high = range_of(frame)
    return scale_for(frame.kind, min(low, 0), high)


def _scaled(frame: Loaded, scales: Scales) -> Image.Image:
    black, white = scale_of(frame, scales)
    with np.errstate(all="ignore"):
        levels = (np.asarray(frame.values, np.float32) - black) * (256 / (white - black))
    image = Image.fromarray(np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8))
    if levels.ndim == 3 and frame.image.has_transparency_data:
        image.putalpha(frame.image.convert("RGBA").getchannel("A"))
    return image


def _as_earlier_releases(frame: Loaded) -> Image.Image:
    """Their models learned from frames that were each scaled by their own brightest pixel."""
    values: Any = frame.values
    if values.ndim == 3:
        if values.max() >= 2**14:
            return frame.image
        values = values & 0xFF00
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high, is_float = float(values.min()), float(values.max()), frame.kind == FLOATS
    if is_float and low >= -OVERSHOOT * high and DIMMEST <= high <= 1 + OVERSHOOT:
        levels = (values.clip(0, 1) * 255).round()
    elif low < 0 or high >= 2**16 or (is_float and 0 < high < 255 * DIMMEST):
        levels = ((values.astype(np.float64) - low) * (255 / (high - low or 1))).round()
    else:
        bits = frame.bits or next(depth for depth in DEPTHS if high < 2**depth)
        levels = values.astype(np.uint16) >> bits - 8
    return Image.fromarray(levels.astype(np.uint8))


def _is_lost_on_white(image: Image.Image, only_if_blank: bool) -> bool:
    """Whether most of a shape and of its outline is pale. A page with clear corners is no shape.

    Models of earlier releases learned from whatever could be seen on white, however faint.
    """
    pixels = np.asarray(image)
    alpha, darkest = pixels[..., 3], np.minimum.reduce([pixels[..., at] for at in range(3)])
    is_pale = darkest >= (255 if only_if_blank else PALE_LEVEL)
    pale, coloured = (int(alpha[where].sum()) for where in (is_pale, ~is_pale))
    clear = 255 * alpha.size - pale - coloured
    if coloured >= min(MOST_COLOUR_TO_PALE * pale, clear) or (only_if_blank and coloured):
        return False
    lead = 0  # Of the pale outline over the coloured one.
    for opacity, pales in ((alpha, is_pale), (alpha.T, is_pale.T)):
        steps = np.diff(opacity.astype(np.int16), axis=0)
        inside_is_pale = np.where(steps > 0, pales[1:], pales[:-1])
        lead += int(np.where(inside_is_pale, abs(steps), -abs(steps)).sum())
    return lead > 0


def _lower_bytes(image: Any) -> NDArray[Any] | None:
    """Pillow keeps the upper 8 of 16 bits of colour. Told the other byte order, it has the rest."""
    twin: Any = Image.open(image.fp, formats=[image.format])
    for at, tile in enumerate(twin.tile):
        layout, *more = [tile[3]] if isinstance(tile[3], str) else tile[3]
        if is_grey := layout == "LA;16B":
            layout = "RGBA"  # Its four bytes as they lie, of which the second is wanted.
        elif re.fullmatch(r"RGB[AX]?;16[BLN]", layout):
            order = sys.byteorder[0].upper() if layout[-1] == "N" else layout[-1]
            layout = layout[:-1] + ("L" if order == "B" else "B")
        else:
            return None
        arguments = (layout, *more) if more else layout
        twin.tile[at] = getattr(tile, "_make", tuple)([*tile[:3], arguments])
    return np.asarray(_upright(twin))[..., [1, 1, 1] if is_grey else [0, 1, 2]]


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` rewrites every tag, and fails on any that is oddly typed."""
    image.load()  # A TIFF turns itself here, and then drops the tag.
    turn = TURNS.get(image.getexif().get(ORIENTATION, 1))
    return image.copy() if turn is None else image.transpose(turn)
