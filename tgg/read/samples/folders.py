"""Photos or texts in folders: a folder a class, a folder a split, or Hugging Face's imagefolder."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import Reading
from tgg.read.samples.listing import entries, is_photo, subfolders, walk
from tgg.read.samples.photos import PhotoFinder
from tgg.read.samples.sample_table import (
    filled_cells,
    has_labels,
    read_labels,
    read_splits,
    table_chunks,
)
from tgg.read.samples.samples import SPLIT_WORDS, THINGS, Kind, LabelUse, Samples, train_or_test
from tgg.read.tables.chunk import Chunk

LISTING_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
PathParts = tuple[str, ...]


def photo_id(photo: Path, root: Path) -> str:
    """A file's path from `root`, with bytes that are not UTF-8 spelled out."""
    return os.fsencode(photo.relative_to(root).as_posix()).decode(errors="backslashreplace")


def is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def folder_samples(
    source: Path, expected: Kind | None, labels: LabelUse, reading: Reading
) -> Samples:
    """Read a row a file. Labels and splits come from a metadata table, or the folders' names."""
    if labels == "ignored":
        return _file_samples(source, list(walk(source)), expected, reading)
    root, required = _samples_root(source), labels == "required"
    if root != source and required:
        beside = [f for f in subfolders(source) if f != root and any(map(is_photo, walk(f)))]
        _warn_left_out(source, beside, f"folders beside {root.name}/", "Only that one is read")
    elif root != source:  # Where labels are optional, no row is left out for where it lies.
        outside = (file for file in walk(source) if root not in file.parents)
        root = source if any(map(is_text if expected == "texts" else is_photo, outside)) else root
    files = list(walk(root))
    limits.check(root, "files", len(files), limits.ROWS)
    listings = list(filter(is_listing, files))
    files = [file for file in files if file not in listings]
    if required:  # Beside the class folders lie tables and licences.
        files = [file for file in files if is_photo(file) or file.parent != root]
    expected = "photos" if required and root.name.lower() == "images" else expected
    samples = _file_samples(root, files, expected, reading)
    chunks = [c for file in listings for c in table_chunks(file, ["file_name"], reading, required)]
    if labelled := list(filter(has_labels, chunks)):
        return _listed_samples(root, labelled, samples)
    splits, names = _from_folders(root, [tuple(name.split("/")) for name in samples.ids])
    samples = replace(samples, labels=names, splits=splits)
    if required:
        if chunks and not any(names):
            chunks[0].require(["label"])
        samples = _without_loose_files(root, samples)
    return replace(samples, splits=train_or_test(samples.splits, "test" in samples.splits))


def empty_class_folders(source: Path) -> list[str]:
    root = _samples_root(source)
    return [photo_id(folder, root) for folder in subfolders(root) if not entries(folder)]


def _file_samples(
    root: Path, files: list[Path], expected: Kind | None, reading: Reading
) -> Samples:
    """Read the photos, or else the texts, among the files, and warn of the rest."""
    prefers_texts = expected == "texts" or not any(map(is_photo, files))
    are_texts = prefers_texts and expected != "photos" and any(map(is_text, files))
    kind: Kind = "texts" if are_texts else "photos"
    fits, broken = is_text if are_texts else is_photo, {f for f in files if not f.exists()}
    _warn_left_out(root, sorted(broken), "links that lead nowhere", "Mend or remove them")
    others = [file for file in files if not fits(file) and file not in broken]
    what = f"files whose endings are not a {THINGS[kind]}'s"
    _warn_left_out(root, others, what, f"Convert any that are {kind}")
    files = [file for file in files if fits(file) and file not in broken]
    items: list[Any] = [_text_in(file, reading) for file in files] if are_texts else files
    ids = [photo_id(file, root) for file in files]
    strata = [key.rpartition("/")[0] for key in ids] if reading.by.lower() == "folder" else []
    return Samples(str(root), kind, ids, items, places=list(map(str, files)), strata=strata)


def _text_in(path: Path, reading: Reading) -> str:
    with reading.opened(path) as file:
        text = file.read(limits.CHARACTERS + 1)
    limits.check(path, "characters or more", len(text), limits.CHARACTERS)
    return text.strip()


def _without_loose_files(root: Path, samples: Samples) -> Samples:
    """Leave out the files that are in no class's folder. If that is all of them, refuse."""
    files, kind = list(map(Path, samples.places)), samples.kind
    loose = [file for file, label in zip(files, samples.labels, strict=True) if not label]
    if loose and len(loose) == len(files):
        raise TggError(
            f"{root}: its {len(loose):,} {kind} are in no class's folder. Put each in a folder "
            "named for its class, or list them in a samples.csv with path and label."
        )
    _warn_left_out(root, loose, f"{kind} in no class's folder", "Move them into one")
    if kind == "photos":  # An error in a label is then placed at its folder.
        samples = replace(samples, places=[str(file.parent) for file in files])
    return samples.answered()


def _warn_left_out(folder: Path, files: list[Path], what: str, remedy: str) -> None:
    if files:
        names = some(file.relative_to(folder).as_posix() for file in files)
        warn(f"{folder}: {what} are left out ({len(files):,}): {names}. {remedy}.")


def _samples_root(source: Path) -> Path:
    """The folder at which the layout starts: the source, its images/, or a lone data/."""

    def has_listing(folder: Path) -> bool:
        return any(is_listing(Path(entry)) for entry in entries(folder))

    folders = [] if has_listing(source) else subfolders(source)
    for folder in folders:
        is_lone_data = folder.name == "data" and len(folders) == 1
        if folder.name.lower() == "images" or (
            is_lone_data and (subfolders(folder) or has_listing(folder))
        ):
            return folder
    return source


def _split_in(name: str) -> str | None:
    """The split that a folder's name stands for, as train, training_set and val2017 do."""
    found = {SPLIT_WORDS.get(word) for word in re.split(r"[-_. \d]+", name.casefold())} - {None}
    return found.pop() if len(found) == 1 else None


def _from_folders(root: Path, photos: list[PathParts]) -> tuple[list[str], list[str]]:
    """Each photo's split, if there are any, and its class, or "" for none."""
    if split_of := _split_folders(root, photos):
        splits, labels = [], []
        for top, *below in photos:
            below = below[1:] if len(below) > 2 and below[0] in (top, "images") else below
            splits.append(split_of.get(top, "train"))
            labels.append(below[0].strip() if top in split_of and len(below) > 1 else "")
        return splits, labels
    labels = [parts[0].strip() if len(parts) > 1 else "" for parts in photos]
    inner = [SPLIT_WORDS.get(parts[1].casefold(), "") if len(parts) > 2 else "" for parts in photos]
    if "train" in inner and {"val", "test"} & set(inner):
        return [split or "train" for split in inner], labels
    return [], labels


def _split_folders(root: Path, photos: list[PathParts]) -> dict[str, str]:
    """Map the top folders to their splits, or give nothing if they are classes.

    A class may be called "train" too, but then it has many others beside it.
    """
    tops = {parts[0] for parts in photos if len(parts) > 1}
    nested = {parts[0] for parts in photos if len(parts) > 2}
    loosely = {name: split for name in tops if (split := _split_in(name))}
    exactly = {name: loosely[name] for name in tops if name.casefold() in SPLIT_WORDS}
    has_several = len(set(loosely.values())) > 1
    if len(loosely) == len(tops) and (
        (has_several and (exactly or nested)) or nested == {*exactly} == tops
    ):
        return loosely
    if len(nested & exactly.keys()) > 1:
        return exactly
    if nested & exactly.keys() and len(tops) == 2:
        raise TggError(
            f"{root}: {some(sorted(exactly))} may be a split or a class, as the folders here are "
            f"{some(sorted(tops))}. Name each split train, val or test, or list the photos in a "
            "samples.csv."
        )
    return {}


def is_listing(file: Path) -> bool:
    """Whether a file is an imagefolder's metadata. Other tools' have no file_name column."""
    if file.name.lower() not in LISTING_FILES or not file.is_file():
        return False
    with file.open("rb") as content:
        return file.suffix.lower() == ".parquet" or b"file_name" in content.read(1 << 16).lower()


def _listed_samples(root: Path, chunks: list[Chunk], found: Samples) -> Samples:
    """Read the photos that metadata tables list, and warn of others that were `found`."""
    samples = Samples.joined(*(_listing_rows(root, chunk) for chunk in chunks))
    listed = set(samples.ids)
    unlisted = [root / name for name in found.ids if name not in listed]
    _warn_left_out(root, unlisted, "photos with no label in the metadata", "List them there")
    tops = [name.partition("/")[0] if "/" in name else "" for name in samples.ids]
    split_of = {top: _split_in(top) for top in set(tops)}
    in_folders = all(split_of.values())
    if not in_folders and not any(samples.splits):
        return replace(samples, splits=[])
    splits = [
        split or (in_folders and split_of[top]) or "train"
        for split, top in zip(samples.splits, tops, strict=True)
    ]
    return replace(samples, splits=train_or_test(splits, "test" in splits))


def _listing_rows(root: Path, chunk: Chunk) -> Samples:
    """Read one chunk of metadata. Every list is filled, since the tables' columns may differ."""
    paths = list(map(PhotoFinder(Path(chunk.path)).path, filled_cells(chunk, "file_name")))
    ids = [Path(os.path.relpath(path, root)).as_posix() for path in paths]
    samples = Samples(str(root), "photos", ids, paths, places=chunk.places(), **read_labels(chunk))
    return replace(
        samples,
        codes=samples.codes or samples.labels,
        splits=read_splits(chunk) or [""] * len(chunk),
        groups=chunk.text("group") if "group" in chunk else [""] * len(chunk),
    )
