"""What an encoding takes from the first rows that a model learns from: black and white for frames
(images of over 8 bits), and any notice that nearly all texts share.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.data.dataset import Encoding
from tgg.encoders import pixels, prose
from tgg.encoders.images import Photo, open_photo, special_kind

# One frame in so many, at each end, may be faulty as a whole without moving the scale.
FRAMES_TO_A_FAULTY_ONE = 100
# Sentences that fewer texts share may be what tells one class from the rest.
NOTICE_SHARE, FEWEST_TEXTS_FOR_A_NOTICE, SHORTEST_NOTICE_BYTES = 0.9, 3, 120


def adapted_to(encoding: Encoding, items: Iterable[Any]) -> Encoding:
    """Fill in what the encoding lacks from photos or texts. What it has never changes."""
    if encoding.text_pin and encoding.text_pin.whole and encoding.notice is None:
        texts = {item for item in items if item and isinstance(item, str)}
        return encoding.model_copy(update={"notice": _notice_in(texts) if texts else None})
    return _with_scales(encoding, items)


def _notice_in(texts: set[str]) -> tuple[str, ...]:
    counts = Counter[str]()
    for text in texts:
        counts.update({" ".join(s.split()) for s in prose.sentences(prose.without_markup(text))})
    least = max(FEWEST_TEXTS_FOR_A_NOTICE, NOTICE_SHARE * len(texts))
    shared = [sentence for sentence, count in counts.items() if sentence and count >= least]
    is_long = len("".join(shared).encode(errors="replace")) >= SHORTEST_NOTICE_BYTES
    return tuple(sorted(map(prose.sentence_key, shared))) if is_long else ()


def _with_scales(encoding: Encoding, photos: Iterable[Photo]) -> Encoding:
    """Add a scale for each kind of frame among the photos."""
    if not encoding.image_encoder or encoding.scales is None:
        return encoding
    ranges, lacking = (
        defaultdict(list),
        {*pixels.FRAME_KINDS} - {kind for kind, *_ in encoding.scales},
    )
    for photo in photos:
        if isinstance(photo, Photo) and special_kind(photo) in lacking:
            with suppress(TggError):  # It is named when it is encoded.
                frame = open_photo(photo)
                ranges[frame.kind].append(pixels.range_of(frame))
    scales = list(encoding.scales)
    for kind, found in ranges.items():
        # A frame of one value, as a failed readout is, says nothing of the camera.
        varied = [(low, high) for low, high in found if low < high] or found
        lows, highs = map(sorted, zip(*varied, strict=True))
        faulty = len(varied) // FRAMES_TO_A_FAULTY_ONE
        scales.append((kind, *pixels.scale_for(kind, lows[faulty], highs[-1 - faulty])))
    return encoding.with_scales(tuple(sorted(scales)))
