"""Self-contained pages, in which users' names and texts stay text."""

import io
import re
from base64 import b64encode
from contextlib import suppress
from functools import cache, partial
from html import escape, unescape
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tgg import __version__
from tgg.core.base.errors import many
from tgg.encoders.images import decode
from tgg.encoders.pixels import Scales

PHOTO_SIDES, PHOTO_BYTES, LONGEST_TEXT, LONGEST_NAME = (560, 400, 280, 144), 32_000, 300, 100
# What is behind a click gets so many bytes of a page, which keeps it under 10 MB.
FOLDED_BYTES, BYTES_AROUND_A_ROW = 2_500_000, 500
HEADING = re.compile(r'<h2 id="([\w-]+)">(.*?)</h2>')


def render(template: str, scales: Scales = (), **values: Any) -> bytes:
    """Fill a template. `scales` are the model's, so that its frames are shown as it sees them."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    small_photo, room = cache(partial(_small_photo, scales)), FOLDED_BYTES

    def fits(shown: object) -> bool:
        nonlocal room
        size = len(escape(shown).encode(errors="replace")) if isinstance(shown, str) else 0
        if room > 0 and size <= room:
            room -= size + 4 * len(small_photo(shown, True)) // 3 + BYTES_AROUND_A_ROW
            return True
        return False

    environment.tests["fitting"] = fits
    environment.globals["longest_text"] = LONGEST_TEXT
    environment.filters |= {
        "thumbnail": small_photo,
        "base64": lambda content: b64encode(content).decode(),
        "short": shortened,
        "share": "{:.1f}%".format,
        "many": many,
        # Users' text is escaped by then, so only our own tags match.
        "headings": lambda page: [(key, unescape(text)) for key, text in HEADING.findall(page)],
    }
    page = environment.get_template(template).render(version=__version__, **values)
    return page.encode(errors="backslashreplace")  # A file's name need not be valid text.


def shortened(text: object, most: int = LONGEST_NAME) -> str:
    return str(text) if len(str(text)) <= most else str(text)[: most - 1] + "…"


def _small_photo(scales: Scales, shown: object, is_folded: bool) -> bytes:
    """The largest thumbnail that fits in PHOTO_BYTES, so that a click can enlarge it."""
    photos = (thumbnail(shown, side, scales, 65) for side in PHOTO_SIDES[2 * is_folded :])
    return next((photo for photo in photos if len(photo) <= PHOTO_BYTES), b"")


def thumbnail(shown: object, side: int, scales: Scales = (), quality: int = 88) -> bytes:
    """A small JPEG, or nothing where `shown` is not a photo that can still be read."""
    content = io.BytesIO()
    if isinstance(shown, Path | bytes):
        with suppress(Exception):  # Decoders raise all sorts, and the id is shown either way.
            image = decode(shown, scales).image
            image.thumbnail((side, side))
            image.info.clear()  # A photo's comment may be large, or private.
            image.save(content, "JPEG", quality=quality)
    return content.getvalue()
