"""Copies of photos, in a folder for each answer. Sorting a photo again moves our earlier copy."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from tgg.core.base.errors import TggError, many, some, warn
from tgg.core.data.rows import NONE
from tgg.core.writing.files import file_digest
from tgg.core.writing.outputs import Output
from tgg.core.writing.privacy import barriers_of
from tgg.heads.classifier.classifier import Classifier
from tgg.model.deciding import UNKNOWN
from tgg.model.predictions import Answered
from tgg.read.samples.photos import check_are_files
from tgg.read.samples.samples import class_finder, kind_of, spelling
from tgg.read.samples.targets import targets_for

REVIEW, MOST_FOLDER_NAME_BYTES = "review", 120
RECORD = ".sorted.json"
# What some system would take for a path, a hidden folder or a device.
UNSAFE = re.compile(r'[\0-\x1f\x7f-\x9f/\\:*?"<>|]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
COPY_NUMBER = re.compile(r"( \(\d+\))+$")


def check_sorting(classifier: Classifier, folder: Path, source: Path) -> None:
    if (kind := kind_of(classifier.encoding)) != "photos":
        raise TggError(f"--sort-into copies photos, and this model takes {kind}. Use --keep.")
    if folder.exists() and not folder.is_dir():
        raise TggError(f"{folder}: that is a file. Give a folder to sort the photos into.")
    if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
        raise TggError(f"{folder}: it lies inside the input. Sort into a folder beside it.")


def sorted_into(
    answered: Iterable[Answered], classifier: Classifier, output: Output
) -> Iterator[Answered]:
    """Passes each batch on, and after the last one copies the photos."""
    names, find = classifier.names, class_finder(classifier.names)
    *classes, review, unknown, no_label = folders = _folder_names([*names, REVIEW, UNKNOWN, NONE])
    folder_of = {UNKNOWN: unknown} | dict(zip(names, classes, strict=True))
    targets = targets_for(classifier.encoding)
    wanted: dict[Path, list[str]] = {}
    for samples, columns in answered:
        if samples.kind != "photos":
            raise TggError(f"{samples.place}: it holds features, so there is no photo to sort.")
        check_are_files(samples, "copied")
        for row in samples.filled:
            answer = columns["prediction"][row]
            labels = targets.names(answer, find)
            in_doubt = "review" in columns and columns["review"][row]
            places = [folder_of[label] for label in labels] or [no_label]
            wanted[samples.items[row]] = [review] if in_doubt else places
        yield samples, columns
    barriers = output.barriers | barriers_of(list(wanted))
    _write(replace(output, record=RECORD, barriers=barriers), wanted, folders)


def _write(output: Output, wanted: dict[Path, list[str]], folders: list[str]) -> None:
    """A photo that the user has filed under another class stays there, and gets no second copy."""
    stale: set[str] = set()
    alike, passed_over = defaultdict(list), list[str]()
    for photo in wanted:
        alike[file_digest(photo)].append(photo)
    with output.writing(stale) as draft:
        held = _SortedFolder(output, folders)
        for digest, photos in alike.items():
            copies, places = held.copies_of(digest, photos[0].stat().st_size), wanted[photos[0]]
            misplaced = [name for name in copies if name.partition("/")[0] not in places]
            if not output.force and not all(held.is_ours(name, digest) for name in misplaced):
                passed_over += (photo.name for photo in photos)
                continue
            stale.update(misplaced)
            present = set(map(_without_number, copies))
            names = {f"{folder}/{photo.name}": photo for photo in photos for folder in places}
            for name, photo in names.items():
                if _without_number(name) not in present:
                    (copy := draft / held.free_name(name, photo.suffix)).parent.mkdir(exist_ok=True)
                    shutil.copy2(photo, copy)
    if passed_over:
        warn(
            f"{output.path}: {many(len(passed_over), 'photo')} that tgg did not put there stay "
            f"under another class: {some(passed_over, 3)}. To move them, sort with --force."
        )


class _SortedFolder:
    """What the sorted folder holds. A file is read only if it has the size of a photo to sort."""

    def __init__(self, output: Output, folders: list[str]) -> None:
        root, self._record = output.path, output.recorded()
        self._root, self._taken = root, set[str]()
        self._by_size: dict[int, list[str]] = defaultdict(list)
        self._by_digest: dict[str, list[str]] = defaultdict(list)
        self._numbered: dict[str, Iterator[str]] = {}
        for folder in {*folders, *(name.partition("/")[0] for name in self._record)}:
            if (root / folder).resolve().parent != root.resolve():
                raise TggError(
                    f"{root / folder}: it is a link that leads out of {root}. Remove it."
                )
            if (root / folder).is_file():
                raise TggError(f"{root / folder}: that is a file, where a folder goes. Move it.")
            for path in (root / folder).glob("*"):
                self._taken.add((name := f"{folder}/{path.name}").casefold())
                if path.is_file() and not path.is_symlink():
                    self._by_size[path.stat().st_size].append(name)

    def copies_of(self, digest: str, size: int) -> list[str]:
        for name in self._by_size.pop(size, []):
            self._by_digest[file_digest(self._root / name)].append(name)
        return self._by_digest[digest]

    def is_ours(self, name: str, digest: str) -> bool:
        return digest in self._record.get(name, ())

    def free_name(self, name: str, suffix: str) -> str:
        """The name, numbered if another file has it."""
        names = self._numbered.setdefault(name, _numbered(name.removesuffix(suffix), suffix))
        free = next(found for found in names if found.casefold() not in self._taken)
        self._taken.add(free.casefold())
        return free


def _folder_names(names: list[str]) -> list[str]:
    """All different, even on a disk that ignores letter case."""
    found: dict[str, str] = {}
    for name in names:
        short = name.encode(errors="replace")[:MOST_FOLDER_NAME_BYTES].decode(errors="ignore")
        safe = UNSAFE.sub("_", short)
        safe = "_" * bool(DEVICE.fullmatch(safe)) + safe
        safe = next(free for free in _numbered(safe, "") if spelling(free) not in found)
        found[spelling(safe)] = safe
    return list(found.values())


def _numbered(stem: str, suffix: str) -> Iterator[str]:
    return (f"{stem} ({at}){suffix}" if at > 1 else stem + suffix for at in count(1))


def _without_number(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return COPY_NUMBER.sub("", stem) + dot + suffix
