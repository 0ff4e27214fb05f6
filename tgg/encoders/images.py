"""Opening a photo within our limits, and knowing it by its content."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from tgg.core.base import limits
from tgg.core.base.digests import digests_of
from tgg.core.base.errors import TggError
from tgg.encoders import pixels
from tgg.encoders.pixels import SHORTEST_SIDE, Loaded, Scales

Photo = Path | bytes | Image.Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".gif"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif", ".jp2", ".j2k"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".pcx", ".psd", ".qoi", ".ico"}
HEIC_STARTS = {b"ftyp" + brand for brand in (b"heic", b"heix", b"hevc", b"mif1", b"msf1")}

_opening = Lock()


class Decoded(NamedTuple):
    """`note` says what was lost. `digest` is of its content, whichever scale it is shown by."""

    image: Image.Image
    note: str
    digest: int


def decode(source: Photo, scales: Scales = ()) -> Decoded:
    """Raises a TggError whose message is the reason alone."""
    loaded, note = load(source), ""
    with _explained():
        image = pixels.shown(loaded, scales)
    if loaded.values is None or scales is None:
        content = b"%d " % image.width + image.tobytes()
    else:
        content = b"frame %d " % loaded.image.width + loaded.values.astype("<f4").tobytes()
        if loaded.image.mode == "RGBA":
            content += loaded.image.getchannel("A").tobytes()
    if loaded.values is not None and scales:
        black, white = pixels.scale_of(loaded, scales)
        if ((loaded.values < black) | (loaded.values > white)).mean() > 0.5:
            note = (
                f"most values lie outside the model's scale of {black:g} to {white:g}, and are "
                "seen as black or white. Fit the model again with such frames among its rows"
            )
    return Decoded(image, note, int(digests_of([content])[0]))


def load(source: Photo) -> Loaded:
    with _explained():
        if isinstance(source := _unread(source), Image.Image):
            _check_size(source)
            return pixels.load(source)
        with _as_stream(source) as file:
            with _opened(file) as (image, is_past_pillows_limit):
                if is_past_pillows_limit:
                    return pixels.load(image)
            return pixels.load(image)


def peculiarity(source: Photo) -> str:
    """Its kind of frame, "transparent" or nothing, by its header alone. Nothing is refused."""
    with suppress(TggError), _explained():
        if isinstance(source, Image.Image):
            return _peculiarity(source)
        with _as_stream(source) as file, _opened(file) as (image, _):
            return _peculiarity(image)
    return ""


def as_bytes(image: Image.Image, scales: Scales) -> bytes:
    """A file that decodes as the image does, for the cache's key and for workers."""
    with _explained():
        if isinstance(content := _unread(image), bytes):
            return content
        if pixels.kind_of_frame(image) and scales is not None:
            values = np.asarray(load(image).values, np.float32 if image.mode == "F" else np.int32)
            Image.fromarray(values).save(file := io.BytesIO(), "TIFF")
        else:
            pixels.shown(load(image), scales).save(file := io.BytesIO(), "PPM")
    return file.getvalue()


def _peculiarity(image: Image.Image) -> str:
    return pixels.kind_of_frame(image) or "transparent" * image.has_transparency_data


def _unread(source: Photo) -> Photo:
    """The file of a frame that is yet to be loaded, which would forget its depth."""
    image: Any = source
    if getattr(image, "tile", None) and pixels.kind_of_frame(image) and not image.tell():
        image.fp.seek(0)
        return bytes(image.fp.read())
    return source


def _as_stream(source: Path | bytes) -> io.BufferedIOBase:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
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


@contextmanager
def _opened(file: io.BufferedIOBase) -> Iterator[tuple[Image.Image, bool]]:
    """The image, and whether it is so large that Pillow loads it only in here."""
    with _opening, warnings.catch_warnings(action="ignore"):
        # Pillow's own limit is global, and below a 200-megapixel phone's. Ours stands in for it.
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, limits.PIXELS
        try:
            image = Image.open(file, formats=_formats())  # type: ignore[arg-type]
            _check_size(image)
            image.draft(None, (SHORTEST_SIDE, SHORTEST_SIDE))
            yield image, bool(theirs and image.width * image.height > theirs)
        except Image.DecompressionBombError:
            raise _too_large() from None
        except UnidentifiedImageError:
            file.seek(4)
            if file.read(8) in HEIC_STARTS and "HEIF" not in _formats():
                raise TggError('it is a HEIC photo; for those, run pip install ".[heic]"') from None
            raise
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > limits.PIXELS:
        raise _too_large()


def _too_large() -> TggError:
    return TggError(f"it has more than the limit of {limits.PIXELS:,} pixels; scale it down")
