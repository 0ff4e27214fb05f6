"""What an encoding takes from its rows, settled once the training rows are known."""

from dataclasses import replace

import numpy as np

from tgg.core.data.dataset import Encoding, Fetched
from tgg.core.data.rows import Rows
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime, encode_images, encode_texts
from tgg.encoders.images import special_kind
from tgg.encoders.pixels import FRAME_KINDS


def readapted(fetched: Fetched, runtime: Runtime, of_pile: Encoding | None = None) -> Fetched:
    """Take the frames' scale or the texts' notice from the training rows and the pile alone, and
    encode every row by it.

    Rows are divided after they are encoded, so their first encoding is a guess, and mostly right.
    `of_pile` is how the pile was encoded, if not as they were.
    """
    dataset, guessed, items = fetched.dataset, fetched.dataset.info.encoding, fetched.items
    if not guessed.text_rows:
        items = {key: photo for key, photo in items.items() if special_kind(photo) in FRAME_KINDS}
    if not items:
        return fetched
    learned = {*dataset.train.digests.tolist(), *(dataset.pile.digests if dataset.pile else ())}
    encoding = adapted_to(guessed.unadapted, [items[key] for key in items.keys() & learned])
    dataset = dataset.encoded_as(encoding)
    if encoding.encodes_as(guessed) and encoding.encodes_as(of_pile or guessed):
        return replace(fetched, dataset=dataset)
    if guessed.text_rows:
        vectors, digests = encode_texts([*items.values()], encoding, runtime), np.array([*items])
    else:
        _, vectors, digests = encode_images(list(items.values()), encoding, runtime)
    places = {digest: place for place, digest in enumerate(digests.tolist())}

    def updated(rows: Rows) -> Rows:
        features, is_new = rows.features.copy(), np.isin(rows.digests, digests)
        features[is_new] = vectors[[places[digest] for digest in rows.digests[is_new]]]
        return replace(rows, features=features)

    pile = updated(dataset.pile) if dataset.pile else None
    dataset = replace(dataset, train=updated(dataset.train), pile=pile)
    test, held_out = updated(fetched.test), updated(fetched.held_out)
    return replace(fetched, dataset=dataset, test=test, held_out=held_out)
