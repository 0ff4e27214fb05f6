"""The scale of frames (images of over 8 bits), settled once the training rows are known."""

from dataclasses import replace

import numpy as np

from tgg.core.data.dataset import Encoding, Fetched, Rows
from tgg.encoders.encoders import Runtime, encode_images
from tgg.encoders.frames import with_scales
from tgg.encoders.images import special_kind
from tgg.encoders.pixels import FRAME_KINDS


def rescaled(fetched: Fetched, runtime: Runtime, of_pile: Encoding | None = None) -> Fetched:
    """Take the scale from the training rows and the pile alone, and encode every frame by it.

    Rows are divided after they are encoded, so their first scale is a guess, and mostly right.
    `of_pile` is how the pile was encoded, if not as they were.
    """
    dataset, guessed = fetched.dataset, fetched.dataset.info.encoding
    frames = {
        key: photo for key, photo in fetched.photos.items() if special_kind(photo) in FRAME_KINDS
    }
    if not frames:
        return fetched
    learned = {*dataset.train.digests.tolist(), *(dataset.pile.digests if dataset.pile else ())}
    encoding = with_scales(guessed.with_scales(()), (frames[k] for k in frames.keys() & learned))
    if encoding.scales == guessed.scales == (of_pile or guessed).scales:
        return fetched
    _, vectors, digests = encode_images(list(frames.values()), encoding, runtime)
    places = {digest: place for place, digest in enumerate(digests.tolist())}

    def updated(rows: Rows) -> Rows:
        features, is_frame = rows.features.copy(), np.isin(rows.digests, digests)
        features[is_frame] = vectors[[places[digest] for digest in rows.digests[is_frame]]]
        return replace(rows, features=features)

    pile = updated(dataset.pile) if dataset.pile else None
    dataset = replace(dataset.encoded_as(encoding), train=updated(dataset.train), pile=pile)
    test, held_out = updated(fetched.test), updated(fetched.held_out)
    return replace(fetched, dataset=dataset, test=test, held_out=held_out)
