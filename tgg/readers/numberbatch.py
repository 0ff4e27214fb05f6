"""Word vectors for class names, from ConceptNet Numberbatch."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tgg.base.errors import TggError, some
from tgg.base.progress import progress
from tgg.base.settings import NO_SOURCE, Settings
from tgg.base.vectors import Array
from tgg.readers.download import download

ALIASES = {
    "tvmonitor": "television",
    "pottedplant": "potted_plant",
    "diningtable": "dining_table",
    "jetski": "jet_ski",
}
GZIP_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error)
REMEDY = (
    "Set words.source to a copy of Numberbatch, or do without it: set graph.kind and "
    "reconstruct.descriptions to attributes."
)


def words_for(names: Sequence[str], settings: Settings) -> Array | None:
    """A vector for each class, or None where no setting asks for them."""
    if settings.graph.kind != "conceptnet" and settings.reconstruct.descriptions == "attributes":
        return None
    words = settings.words
    if words.source != NO_SOURCE:
        return class_vectors(Path(words.source), words.source, names, words.aliases)
    return class_vectors(download(words.url, _damage, REMEDY), words.url, names, words.aliases)


def term_of(name: str) -> str:
    """`001.Black_footed_Albatross` and `killer+whale` as ConceptNet spells its terms."""
    name = unicodedata.normalize("NFC", re.sub(r"^\d+\.(?=\D)", "", name).lower())
    return "_".join(re.findall(r"[^\W_]+(?:'\w+)?", name))


def class_vectors(
    path: Path, place: str, names: Sequence[str], aliases: Mapping[str, str]
) -> Array:
    """The whole name's vector, or else the mean of those of its words that are known."""
    renamed = ALIASES | {term_of(name): term_of(term) for name, term in aliases.items()}
    terms = [renamed.get(term, term) for term in map(term_of, names)]
    found = _read(path, place, {word for term in terms for word in [term, *term.split("_")]})
    parts = [
        [found[term]] if term in found else [found[w] for w in term.split("_") if w in found]
        for term in terms
    ]
    if missing := [name for name, part in zip(names, parts, strict=True) if not part]:
        raise TggError(
            f"{place}: there is no vector for {some(missing)}. Give each a known word in "
            "words.aliases, or set graph.kind and reconstruct.descriptions to attributes."
        )
    return np.array([np.mean(part, axis=0) for part in parts], np.float32)


def _lines(path: Path) -> Iterator[bytes]:
    # A download has no suffix in the cache, and is always compressed.
    opener = gzip.open if path.suffix.lower() in ("", ".gz") else open
    with opener(path, "rb") as file:
        yield from file


def _read(path: Path, place: str, wanted: set[str]) -> dict[str, Array]:
    found: dict[str, Array] = {}
    width, number = None, 0
    try:
        for line in progress(_lines(path), "word vectors", unit=" terms"):
            number += 1
            first, *rest = line.split(maxsplit=1) or [b""]
            term = first.decode("utf-8-sig", "replace").removeprefix("/c/en/").lower()
            if term not in wanted or not rest or len(values := rest[0].split()) < 2:
                continue
            width = width or len(values)
            vector = np.array(values, np.float32)
            if len(vector) != width or not np.isfinite(vector).all():
                raise ValueError
            found.setdefault(term, vector)
    except GZIP_DAMAGE:
        raise TggError(f"{place}: it is cut off, or not a gzip file. Copy it again.") from None
    except ValueError:
        raise TggError(
            f"{place}, line {number}: expected a term and {width} numbers, separated by spaces. "
            "Copy the file again."
        ) from None
    return found


def _damage(path: Path) -> str | None:
    try:
        with gzip.open(path) as file:
            while file.read(1 << 22):
                pass
    except GZIP_DAMAGE:
        return "it is cut off, or not a gzip file"
    return None
