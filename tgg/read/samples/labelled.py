"""Labelled rows for a trained model to learn from or be scored on, a batch at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.data.dataset import Encoding
from tgg.encoders.encoders import Runtime
from tgg.read.samples.clear_labels import with_clear_labels
from tgg.read.samples.inputs import as_path, sample_batches
from tgg.read.samples.samples import Samples, encoded_and_kept, without_blanks
from tgg.read.samples.targets import targets_for

Shown = Path | bytes | str | None


def read_labelled(
    source: Any, encoding: Encoding, runtime: Runtime, known: Sequence[str], labels: Any = None
) -> Iterator[Samples]:
    """Read and encode labelled rows. `known` are the classes; `labels` go with rows in memory."""
    path, targets, found = as_path(source, encoding), targets_for(encoding), False
    if path and labels is not None:
        raise TggError(f"{path}: a file or folder brings its own labels. Give no others.")
    for batch in sample_batches(source, encoding, "required" if labels is None else "ignored"):
        if labels is not None:
            if len(cells := targets.cells_from(labels, known)) != len(batch):
                raise TggError(
                    f"there are {len(batch):,} rows and {len(cells):,} labels. Give one for each."
                )
            batch = replace(batch, labels=cells, several=encoding.several)
        found |= len(batch) > 0 and batch.kind != "photos"
        for piece in without_blanks(with_clear_labels(batch, known, targets)).pieces():
            piece, _ = encoded_and_kept(piece, encoding, runtime, strict=not path)
            if len(piece):
                found = True
                yield piece
    if not found:
        raise TggError(
            f"{path or 'the rows'}: there is no labelled row that can be read. Give a folder of "
            "class folders, or a table in which some labels are filled in."
        )


def shown_for(
    source: Path, ids: Collection[Any], reading: Reading = PLAIN
) -> dict[Any, Path | str]:
    """Find the photo or the text of each of those rows of a source, where it has one."""
    wanted = {str(key): key for key in ids}
    found: dict[Any, Path | str] = {}
    for batch in sample_batches(source, labels="required", reading=reading):
        if not batch.items:
            break
        for key, item in zip(batch.ids, batch.items, strict=True):
            if str(key) in wanted:
                found[wanted[str(key)]] = item
    return found
