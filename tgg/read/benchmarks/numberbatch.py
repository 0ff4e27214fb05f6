"""Word vectors for class names, from ConceptNet Numberbatch."""

import gzip
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.progress import progress
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.base.vectors import Array
from tgg.read.benchmarks.download import GZIP_DAMAGE, download

ALIASES = {
    "tvmonitor": "television",
    "pottedplant": "potted_plant",
    "diningtable": "dining_table",
    "jetski": "jet_ski",
}
ARTICLES = ("a", "an", "the")
LANGUAGE_PREFIX = re.compile(r"/c/[a-z-]+/")
DOWNLOAD_REMEDY = (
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
    return class_vectors(
        download(words.url, _damage, DOWNLOAD_REMEDY), words.url, names, words.aliases
    )


def term_of(name: str) -> str:
    """Spell a name such as `001.Black_footed_Albatross` or `killer+whale` as a ConceptNet term."""
    name = unicodedata.normalize("NFC", re.sub(r"^\d+\.(?=\D)", "", name).lower())
    return "_".join(re.findall(r"[^\W_]+(?:'\w+)?", name))


def class_vectors(
    path: Path, place: str, names: Sequence[str], aliases: Mapping[str, str]
) -> Array:
    """Look up each whole name's vector, or else take the mean of its words that are known."""
    # An alias for "C++" is not one for "C#", though both are spelt "c" as terms.
    loose = aliases.keys() - set(names)
    renamed = ALIASES | {term_of(name): aliases[name] for name in sorted(loose) if term_of(name)}
    asked = [aliases.get(name) or renamed.get(term_of(name), name) for name in names]
    lookups = list(map(_lookups, asked))
    found = _read(path, place, {term for each in lookups for terms in each for term in terms})
    used, partly, sharing = [], [], defaultdict(list)
    for name, lookup in zip(names, lookups, strict=True):
        whole, *words = (next((term for term in terms if term in found), "") for terms in lookup)
        used.append([whole] if whole else list(filter(None, words)))
        sharing[" ".join(used[-1])].append(name)
        if not whole and not all(words):
            partly.append(f"{name} (as {' '.join(used[-1])})")
    if missing := sharing.get(""):
        foreign = any(LANGUAGE_PREFIX.match(aliases.get(name, "")) for name in missing)
        raise TggError(
            f"{place}: there is no vector for {some(missing)}. Give each a known word in "
            "words.aliases, or set graph.kind and reconstruct.descriptions to attributes."
            + (" Terms of other languages are only in the multilingual file." if foreign else "")
        )
    remedy = "Give better terms in words.aliases."
    if partly:
        warn(f"{place}: only some words of these names have vectors: {some(partly)}. {remedy}")
    if twins := [some(group) for group in sharing.values() if len(group) > 1]:
        warn(f"{place}: these classes get the same vector: {'; '.join(twins[:8])}. {remedy}")
    means = [np.mean([found[term] for term in terms], axis=0) for terms in used]
    return np.array(means, np.float32)


def _lookups(text: str) -> list[list[str]]:
    """The terms to try for the whole of a name or alias, then those for each of its words."""
    typed = "_".join(unicodedata.normalize("NFC", text.lower()).split()).removeprefix("/c/en/")
    prefix = found[0] if (found := LANGUAGE_PREFIX.match(typed)) else ""
    typed = typed.removeprefix(prefix)
    words = typed.split("_") if prefix or "##" in typed else term_of(typed).split("_")
    kept = words if prefix else [word for word in words if word not in ARTICLES] or words
    kept = kept[1:] if kept[0] == "to" and kept[1:] and not prefix else kept
    spellings = [[typed, "_".join(words), "_".join(kept)], *([word] for word in kept)]
    return [
        [prefix + form for term in terms for form in (term, _masked(term))] for terms in spellings
    ]


def _masked(term: str) -> str:
    """Write # for every digit of a term with two digits in a row, as Numberbatch does."""
    return re.sub("[0-9]", "#", term) if re.search("[0-9]{2}", term) else term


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
