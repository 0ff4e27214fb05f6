"""64-bit digests of rows' content, and random draws that depend on those and not on order."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from tgg.core.base.vectors import Array


def digests_of(contents: Iterable[Any]) -> Array:
    """64 bits for each text, or each buffer of bytes. Models store these, so they never change."""
    buffers = (
        part.encode(errors="replace") if isinstance(part, str) else part for part in contents
    )
    return np.frombuffer(bytearray().join(hashlib.sha256(b).digest()[:8] for b in buffers), "<i8")


def number_digests(features: Array) -> Array:
    return digests_of(np.add(row, 0, dtype="<f4") for row in features)  # Adding makes -0 into 0.


def lots(digests: Array, *seed: int) -> Array:
    """A random number from 0 to 1 for each digest, whichever others are drawn with it."""
    mixed = digests.astype(np.uint64)
    for key in np.random.SeedSequence(seed).generate_state(3, np.uint64):
        mixed = (mixed ^ mixed >> 29 ^ key) * (key | 1)
    return (mixed >> 11) / 2**53
