"""A pile of unlabelled rows, from any source. A large one is cut to a fair sample."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.digests import digests_of, number_digests
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import Reading
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import UNLABELLED, Rows
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime
from tgg.encoders.pins import silenced
from tgg.read.samples.inputs import as_path, nothing_to_read, sample_batches
from tgg.read.samples.samples import (
    ROWS_ENCODED_AT_ONCE,
    Samples,
    encoded,
    text_digests,
    without_blanks,
)


def read_pile(
    source: Any, encoding: Encoding, runtime: Runtime, more: int = 0
) -> tuple[Encoding, Samples]:
    """Read and encode a pile. The sample of a large one has `more` rows, for any labelled already.

    The encoding comes back with any scale or notice that it lacked, taken from the pile.
    """
    sample = sample_of(sample_batches(source, encoding), as_path(source, encoding), more)
    encoding = adapted_to(encoding, sample.items)
    return encoding, encoded_pile(sample, encoding, runtime)


def whole_pile(source: Any, encoding: Encoding, runtime: Runtime) -> Iterator[Samples]:
    """Read and encode every row, a few thousand at a time."""
    for batch in sample_batches(source, encoding):
        for start in range(0, len(filled := batch.filled), ROWS_ENCODED_AT_ONCE):
            piece = batch.take(filled[start : start + ROWS_ENCODED_AT_ONCE])
            if len(piece := encoded(piece, encoding, runtime)):
                yield piece


def texts_in(source: Any, reading: Reading) -> list[str]:
    """The texts of a pile's first batch, or none if it is a pile of something else."""
    with silenced("tgg"):
        first = next(iter(sample_batches(source, reading=reading)), None)
    return list(filter(None, first.items)) if first and first.kind == "texts" else []


def encoded_pile(samples: Samples, encoding: Encoding, runtime: Runtime) -> Samples:
    """Encode a pile, and keep the first of any copies."""
    pile = Samples.joined(*(encoded(piece, encoding, runtime) for piece in samples.pieces()))
    if not len(pile):
        raise nothing_to_read(pile.place, encoding)
    digests = pile.row_digests().tolist()
    return distinct(replace(pile, labels=pile.labels or [""] * len(pile), digests=digests))


def distinct(rows: Samples) -> Samples:
    """Encoded rows, with only the first of any copies."""
    return rows.take(np.sort(np.unique(rows.digests, True)[1]))


def unlabelled_rows(samples: Samples) -> Rows:
    return samples.as_rows(np.full(len(samples), UNLABELLED))


def sample_of(batches: Iterable[Samples], place: object = None, more: int = 0) -> Samples:
    """Join the batches, or draw from them by content, so that their order does not matter."""
    parts: list[Samples] = []
    keys, rows, most = np.empty(0, np.int64), 0, limits.PILE_ROWS + more
    for batch in filter(len, map(without_blanks, batches)):
        parts, keys, rows = [*parts, batch], np.append(keys, keys_of(batch)), rows + len(batch)
        limits.check(batch.place, "rows", rows, limits.ROWS)
        if len(keys) > 2 * most:
            stay = np.sort(np.unique(keys, True)[1][:most])
            parts, keys = [Samples.joined(*parts).take(stay)], keys[stay]
    if not parts:
        raise TggError(f"{place or 'the pile'}: it has no rows. Give photos, texts or a table.")
    stay = np.unique(keys, True)[1]
    sample = Samples.joined(*parts).take(np.sort(stay[:most]))
    return replace(sample, sampled_from=rows if len(stay) >= most < rows else 0)


def warn_if_sampled(pile: Samples) -> None:
    if pile.sampled_from:
        warn(
            f"{pile.place}: the model learns from a random {len(pile):,} of its "
            f"{pile.sampled_from:,} rows."
        )


def keys_of(samples: Samples) -> Array:
    """A digest for each row that needs no encoding."""
    if samples.kind == "features":
        return number_digests(samples.features)
    if samples.kind == "texts":
        return text_digests(samples.items)
    # The ids of a table may repeat, and where the folder lies must not matter.
    names = (item.parts[-2:] if isinstance(item, Path) else () for item in samples.items)
    return digests_of(map(ascii, zip(map(str, samples.ids), names, strict=True)))
