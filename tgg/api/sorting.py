"""Copies of photos, in a folder for each answer. Nothing is ever replaced."""

import filecmp
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from tgg.api.predictions import Answered
from tgg.api.ranking import UNKNOWN
from tgg.base.errors import TggError
from tgg.base.files import atomic, locked
from tgg.classifier.classifier import Classifier
from tgg.readers.samples.labels import names_in
from tgg.readers.samples.samples import class_finder, kind_of, spelling

REVIEW, NOTHING, LONGEST_BYTES = "review", "none", 120
# What some system would take for a path, a hidden folder or a device.
UNSAFE = re.compile(r'[\0-\x1f\x7f-\x9f/\\:*?"<>|]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def check_sorting(classifier: Classifier, folder: Path, source: Path) -> None:
    if (kind := kind_of(classifier.encoding)) != "photos":
        raise TggError(f"--sort-into copies photos, and this model takes {kind}. Use --keep.")
    if folder.exists() and not folder.is_dir():
        raise TggError(f"{folder}: that is a file. Give a folder to sort the photos into.")
    if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
        raise TggError(f"{folder}: it lies inside the input. Sort into a folder beside it.")


def copied(answered: Iterable[Answered], classifier: Classifier, root: Path) -> Iterator[Answered]:
    """Passes each batch on, once its photos are copied."""
    names, find = classifier.names, class_finder(classifier.names)
    *own, review, unknown, nothing = _folder_names([*names, REVIEW, UNKNOWN, NOTHING])
    folders = {UNKNOWN: unknown} | dict(zip(names, own, strict=True))
    for samples, columns in answered:
        if samples.kind != "photos":
            raise TggError(f"{samples.place}: it holds features, so there is no photo to sort.")
        for row in samples.filled:
            answer = columns["prediction"][row]
            found = names_in(answer, find) if classifier.encoding.several else [answer]
            in_doubt = "review" in columns and columns["review"][row]
            for name in [review] if in_doubt else [folders[n] for n in found] or [nothing]:
                _copy(samples.items[row], root, name)
        yield samples, columns


def _folder_names(names: list[str]) -> list[str]:
    """All different, even on a disk that ignores letter case."""
    found: dict[str, str] = {}
    for name in names:
        safe = UNSAFE.sub(
            "_", name.encode(errors="replace")[:LONGEST_BYTES].decode(errors="ignore")
        )
        safe = "_" * bool(DEVICE.fullmatch(safe)) + safe
        safe = next(own for own in _numbered(safe, "") if spelling(own) not in found)
        found[spelling(safe)] = safe
    return list(found.values())


def _numbered(stem: str, suffix: str) -> Iterator[str]:
    return (f"{stem} ({at}){suffix}" if at > 1 else stem + suffix for at in count(1))


def _copy(photo: Path, root: Path, name: str) -> None:
    if (folder := root / name).resolve().parent != root.resolve():
        raise TggError(f"{folder}: it is a link that leads out of {root}. Remove it.")
    with locked(folder):
        for target in (folder / own for own in _numbered(photo.stem, photo.suffix)):
            if target.is_file() and filecmp.cmp(photo, target, shallow=False):
                return
            if not (target.exists() or target.is_symlink()):
                with atomic(target) as draft:
                    shutil.copy2(photo, draft)
                return
