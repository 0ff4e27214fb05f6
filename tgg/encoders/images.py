"""Opening a photo's file within our limits, and making a digest of its pixels."""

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
from tgg.core.base.errors import TggError, warn
from tgg.encoders import pixels
from tgg.encoders.pixels import SHORTEST_SIDE, Pixels, Scales

Photo = Path | bytes | Image.Image

HEIC_STARTS = {b"ftyp" + brand for brand in (b"heic", b"heix", b"hevc", b"mif1", b"msf1")}

_opening_lock = Lock()


class Decoded(NamedTuple):
    """An RGB image, a warning of what was lost, and a digest that no scale changes."""

    image: Image.Image
    note: str
    digest: int


def decode(source: Photo, scales: Scales = ()) -> Decoded:
    """Decode a photo for an encoder, or raise a TggError whose message is the reason alone."""
    loaded, note = open_photo(source), ""
    with _with_plain_reason():
        image = pixels.as_rgb(loaded, scales)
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


def open_photo(source: Photo) -> Pixels:
    with _with_plain_reason():
        if isinstance(source := _file_of_unloaded_frame(source), Image.Image):
            _check_size(source)
            return pixels.read_pixels(source)
        with _as_stream(source) as file:
            with _opened(file) as (image, is_past_pillows_limit):
                if is_past_pillows_limit:
                    return pixels.read_pixels(image)
            return pixels.read_pixels(image)


def special_kind(source: Photo) -> str:
    """Give the photo's kind of frame, "transparent" or "", from its header. This never raises."""
    with suppress(TggError), _with_plain_reason():
        if isinstance(source, Image.Image):
            return _peculiarity(source)
        with _as_stream(source) as file, _opened(file) as (image, _):
            return _peculiarity(image)
    return ""


def as_bytes(image: Image.Image, scales: Scales) -> bytes:
    """Give a file that decodes as the image does, for the cache's key and for workers."""
    with _with_plain_reason():
        if isinstance(content := _file_of_unloaded_frame(image), bytes):
            return content
        if pixels.kind_of_frame(image) and scales is not None:
            dtype = np.float32 if image.mode == "F" else np.int32
            values = np.asarray(open_photo(image).values, dtype)
            Image.fromarray(values).save(file := io.BytesIO(), "TIFF")
        else:
            pixels.as_rgb(open_photo(image), scales).save(file := io.BytesIO(), "PPM")
    return file.getvalue()


def _peculiarity(image: Image.Image) -> str:
    return pixels.kind_of_frame(image) or "transparent" * image.has_transparency_data


def _file_of_unloaded_frame(source: Photo) -> Photo:
    """Swap a frame that Pillow has not yet loaded for its file, since loading loses its depth."""
    image: Any = source
    if getattr(image, "tile", None) and pixels.kind_of_frame(image) and not image.tell():
        image.fp.seek(0)
        return bytes(image.fp.read())
    return source


def _as_stream(source: Path | bytes) -> io.BufferedIOBase:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


@contextmanager
def _with_plain_reason() -> Iterator[None]:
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
    return [name for name in Image.ID if name != "EPS"]  # Opening EPS runs it as a program.


@contextmanager
def _opened(file: io.BufferedIOBase) -> Iterator[tuple[Image.Image, bool]]:
    """Open an image under our limit. Also say if it is past Pillow's, and so must load in here."""
    with _opening_lock, warnings.catch_warnings(action="ignore"):
        # Pillow's own limit is global, and below a 200-megapixel phone's. Ours stands in for it.
        pillows_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, limits.PIXELS
        try:
            image = Image.open(file, formats=_formats())  # type: ignore[arg-type]
            _check_size(image)
            image.draft(None, (SHORTEST_SIDE, SHORTEST_SIDE))
            yield image, bool(pillows_limit and image.width * image.height > pillows_limit)
        except Image.DecompressionBombError:
            raise _too_large() from None
        except UnidentifiedImageError:
            file.seek(4)
            if file.read(8) in HEIC_STARTS and "HEIF" not in _formats():
                raise TggError(
                    'it is a HEIC photo; for those, run pip install ".[heic]" or pillow-heif'
                ) from None
            raise
        finally:
            Image.MAX_IMAGE_PIXELS = pillows_limit


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > limits.PIXELS:
        raise _too_large()


def _too_large() -> TggError:
    return TggError(f"it has more than the limit of {limits.PIXELS:,} pixels; scale it down")


def warn_left_out(name: str, reason: str) -> None:
    warn(f"{name} cannot be read as an image ({reason}), and is left out.")


def photo_name(photo: Photo, at: int) -> str:
    """What a warning calls the photo at that position."""
    return str(photo) if isinstance(photo, Path) else getattr(photo, "place", f"image {at + 1}")
