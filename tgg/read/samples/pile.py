"""A pile of unlabelled rows, from whatever can be classified; of a large one, a fair sample."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.digests import digests_of, number_digests
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import Reading
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import UNLABELLED, Encoding, Rows
from tgg.encoders.encoders import Runtime
from tgg.encoders.frames import with_scales
from tgg.encoders.pins import silenced
from tgg.read.samples.inputs import as_path, nothing_to_read, samples_at
from tgg.read.samples.memory import found_samples, model_samples
from tgg.read.samples.samples import Samples, encoded, text_digests, without_blanks


def read_pile(
    source: Any, encoding: Encoding, runtime: Runtime, more: int = 0
) -> tuple[Encoding, Samples]:
    """Encoded, with each row once. A sample has `more` rows, for those labelled already.

    The encoding takes any scale that it lacks from the pile's frames.
    """
    path = as_path(source, encoding)
    batches = samples_at(path, encoding) if path else [model_samples(source, encoding)]
    sample = sample_of(batches, path, more)
    encoding = with_scales(encoding, sample.items)
    return encoding, encoded_pile(sample, encoding, runtime)


def found_pile(source: Any, reading: Reading) -> Samples:
    """With no model to say what the rows are, and not yet encoded."""
    return sample_of(
        _found(source, reading), source if isinstance(source, str | PathLike) else None
    )


def holds_texts(source: Any, reading: Reading) -> bool:
    with silenced("tgg"):
        return any(first.kind == "texts" for first in islice(_found(source, reading), 1))


def _found(source: Any, reading: Reading) -> Iterable[Samples]:
    if isinstance(source, str | PathLike):
        return samples_at(Path(source), None, reading)
    return filter(None, [found_samples(source, reading)])


def encoded_pile(samples: Samples, encoding: Encoding, runtime: Runtime) -> Samples:
    pile = Samples.joined(*(encoded(piece, encoding, runtime) for piece in samples.pieces()))
    if not len(pile):
        raise nothing_to_read(pile.place, encoding)
    digests = pile.row_digests().tolist()
    pile = replace(pile, labels=pile.labels or [""] * len(pile), digests=digests)
    return pile.take(np.sort(np.unique(digests, True)[1]))


def unlabelled_rows(samples: Samples) -> Rows:
    return samples.as_rows(np.full(len(samples), UNLABELLED))


def sample_of(batches: Iterable[Samples], place: object = None, more: int = 0) -> Samples:
    """Drawn by content before any encoding, so neither a file's order nor its size matters."""
    parts: list[Samples] = []
    keys, rows, most = np.empty(0, np.int64), 0, limits.PILE_ROWS + more
    for batch in filter(len, map(without_blanks, batches)):
        parts, keys, rows = [*parts, batch], np.append(keys, _keys(batch)), rows + len(batch)
        limits.check(batch.place, "rows", rows, limits.ROWS)
        if len(keys) > 2 * most:
            stay = np.sort(np.unique(keys, True)[1][:most])
            parts, keys = [Samples.joined(*parts).take(stay)], keys[stay]
    if not parts:
        raise TggError(f"{place or 'the pile'}: it has no rows. Give photos, texts or a table.")
    stay = np.unique(keys, True)[1]
    if len(stay) >= most and rows > most:
        warn(f"{parts[0].place}: a random {most:,} of its {rows:,} rows stand for the pile.")
    return Samples.joined(*parts).take(np.sort(stay[:most]))


def _keys(samples: Samples) -> Array:
    if samples.kind == "features":
        return number_digests(samples.features)
    if samples.kind == "texts":
        return text_digests(samples.items)
    # The ids of a table may repeat, and where the folder lies must not matter.
    names = (item.parts[-2:] if isinstance(item, Path) else () for item in samples.items)
    return digests_of(map(ascii, zip(map(str, samples.ids), names, strict=True)))
