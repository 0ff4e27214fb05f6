"""Choosing black and white for a model's frames (images of over 8 bits) from its training data."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from tgg.core.base.errors import TggError
from tgg.core.data.dataset import Encoding
from tgg.encoders import pixels
from tgg.encoders.images import Photo, open_photo, special_kind

# One frame in so many, at each end, may be faulty as a whole without moving the scale.
FRAMES_TO_A_FAULTY_ONE = 100


def with_scales(encoding: Encoding, photos: Iterable[Photo]) -> Encoding:
    """Add a scale for each kind of frame among the photos. An existing scale never changes."""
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
