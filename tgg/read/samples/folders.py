"""Photos or texts in folders: a folder a class, a folder a split, or Hugging Face's imagefolder."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import PLAIN, Reading
from tgg.encoders.images import IMAGE_SUFFIXES
from tgg.read.samples.sample_table import (
    filled,
    has_labels,
    photo_paths,
    read_labels,
    read_splits,
    table_chunks,
)
from tgg.read.samples.samples import SPLITS, THINGS, Kind, Samples, sides
from tgg.read.tables.tables import Chunk

LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}
METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
Parts = tuple[str, ...]


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """In a fixed order, without what file managers and editors leave behind."""
    with os.scandir(folder) as found:
        kept = [
            entry
            for entry in found
            if not entry.name.startswith((".", "~$")) and entry.name.lower() not in LITTER
        ]
    return sorted(kept, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in entries(folder) if os.path.isdir(entry)]  # noqa: PTH112


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, broken links included. Links are followed, but not round a loop."""
    if (real := folder.resolve()) in above:
        return
    below = []
    for path in map(Path, entries(folder)):
        if path.is_dir():
            below.append(path)
        else:
            yield path
    for path in below:
        yield from walk(path, above | {real})


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def photo_id(photo: Path, root: Path) -> str:
    """Unzipping can leave names that are not UTF-8, which no table could hold."""
    return os.fsencode(photo.relative_to(root).as_posix()).decode(errors="backslashreplace")


def is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def kind_among(files: list[Path]) -> Kind:
    """Beside photos, text files are captions or notes."""
    return "texts" if any(map(is_text, files)) and not any(map(is_photo, files)) else "photos"


def only(kind: Kind, folder: Path, files: list[Path]) -> list[Path]:
    """The rest are named."""
    fits, broken = is_text if kind == "texts" else is_photo, {f for f in files if not f.exists()}
    others = [file for file in files if not fits(file) and file not in broken]
    _left_out(folder, sorted(broken), "links that lead nowhere", "Mend or remove them")
    what = f"files whose endings are not a {THINGS[kind]}'s"
    _left_out(folder, others, what, f"Convert any that are {kind}")
    return [file for file in files if fits(file) and file not in broken]


def file_samples(root: Path, kind: Kind, files: list[Path], reading: Reading) -> Samples:
    """A row a file, with no labels."""
    items: list[Any] = [_text_in(file, reading) for file in files] if kind == "texts" else files
    ids = [photo_id(file, root) for file in files]
    return Samples(str(root), kind, ids, items, places=list(map(str, files)))


def _text_in(path: Path, reading: Reading) -> str:
    with reading.opened(path) as file:
        text = file.read(limits.CHARACTERS + 1)
    limits.check(path, "characters or more", len(text), limits.CHARACTERS)
    return text.strip()


def folder_samples(source: Path, reading: Reading = PLAIN) -> tuple[Samples, list[str]]:
    """The labelled photos or texts, and the names of class folders that are empty."""
    root = _photo_root(source)
    files = list(walk(root))
    limits.check(root, "files", len(files), limits.ROWS)
    listings = [file for file in files if is_listing(file)]
    # Beside the class folders lie the tables, a licence and the like.
    files = [f for f in files if (is_photo(f) or f.parent != root) and f not in listings]
    # In images/, a text file is a note.
    kind = kind_among(files) if root.name.lower() != "images" else "photos"
    photos = only(kind, root, files)
    chunks = [c for file in listings for c in table_chunks(file, ["file_name"], reading)]
    if labelled := list(filter(has_labels, chunks)):
        return _listed(root, labelled, photos), []
    parts = [tuple(photo_id(photo, root).split("/")) for photo in photos]
    splits, labels = _from_folders(root, parts)
    if chunks and not any(labels):
        chunks[0].require(["label"])
    loose = [photo for photo, label in zip(photos, labels, strict=True) if not label]
    if loose and len(loose) == len(photos):
        raise TggError(
            f"{root}: its {len(loose):,} {kind} are in no class's folder. Put each in a folder "
            "named for its class, or list them in a samples.csv with path and label."
        )
    _left_out(root, loose, f"{kind} in no class's folder", "Move them into one")
    places = [str(photo.parent) for photo in photos]
    samples = replace(file_samples(root, kind, photos, reading), labels=labels, splits=splits)
    samples = replace(samples, places=places) if kind == "photos" else samples
    samples = samples.answered()
    empty = (
        [] if splits else [photo_id(path, root) for path in subfolders(root) if not entries(path)]
    )
    return replace(samples, splits=sides(samples.splits, "test" in samples.splits)), empty


def _left_out(folder: Path, files: list[Path], what: str, remedy: str) -> None:
    if files:
        names = some(file.relative_to(folder).as_posix() for file in files)
        warn(f"{folder}: {what} are left out ({len(files):,}): {names}. {remedy}.")


def _photo_root(source: Path) -> Path:
    folders = subfolders(source)
    if any(is_listing(Path(entry)) for entry in entries(source)):
        return source
    for folder in folders:
        if folder.name.lower() == "images":
            beside = [f for f in folders if f != folder and any(map(is_photo, walk(f)))]
            _left_out(source, beside, f"folders beside {folder.name}/", "Only that one is read")
            return folder
    if [folder.name for folder in folders] == ["data"]:
        inner = folders[0]
        if subfolders(inner) or any(is_listing(Path(entry)) for entry in entries(inner)):
            return inner
    return source


def _split_in(name: str) -> str | None:
    """As in train, training_set or val2017."""
    found = {SPLITS.get(word) for word in re.split(r"[-_. \d]+", name.casefold())} - {None}
    return found.pop() if len(found) == 1 else None


def _from_folders(root: Path, photos: list[Parts]) -> tuple[list[str], list[str]]:
    """Each photo's split, if there are any, and its class, or "" for none."""
    if split_of := _split_folders(root, photos):
        splits, labels = [], []
        for top, *below in photos:
            below = below[1:] if len(below) > 2 and below[0] in (top, "images") else below
            splits.append(split_of.get(top, "train"))
            labels.append(below[0].strip() if top in split_of and len(below) > 1 else "")
        return splits, labels
    labels = [parts[0].strip() if len(parts) > 1 else "" for parts in photos]
    inner = [SPLITS.get(parts[1].casefold(), "") if len(parts) > 2 else "" for parts in photos]
    if "train" in inner and {"val", "test"} & set(inner):
        return [split or "train" for split in inner], labels
    return [], labels


def _split_folders(root: Path, photos: list[Parts]) -> dict[str, str]:
    """A class may be called train too, but then it has many others beside it."""
    tops = {parts[0] for parts in photos if len(parts) > 1}
    nested = {parts[0] for parts in photos if len(parts) > 2}
    loosely = {name: split for name in tops if (split := _split_in(name))}
    exactly = {name: loosely[name] for name in tops if name.casefold() in SPLITS}
    several = len(set(loosely.values())) > 1
    if len(loosely) == len(tops) and (
        (several and (exactly or nested)) or nested == {*exactly} == tops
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
    """Other tools write a metadata.csv too, but not with this column."""
    if file.name.lower() not in METADATA or not file.is_file():
        return False
    with file.open("rb") as content:
        return file.suffix.lower() == ".parquet" or b"file_name" in content.read(1 << 16).lower()


def _listed(root: Path, chunks: list[Chunk], photos: list[Path]) -> Samples:
    ids: list[str] = []
    samples = Samples(str(root), "photos", ids)
    for chunk in chunks:
        paths = photo_paths(Path(chunk.path).parent, filled(chunk, "file_name"))
        samples.items.extend(paths)
        ids.extend(Path(os.path.relpath(path, root)).as_posix() for path in paths)
        read = read_labels(chunk)
        samples.labels.extend(read["labels"])
        samples.codes.extend(read["codes"] or read["labels"])
        samples.splits.extend(read_splits(chunk) or [""] * len(chunk))
        samples.groups.extend(chunk.text("group") if "group" in chunk else [""] * len(chunk))
        samples.places.extend(chunk.places())
    listed = set(samples.ids)
    unlisted = [photo for photo in photos if photo_id(photo, root) not in listed]
    _left_out(root, unlisted, "photos with no label in the metadata", "List them there")
    tops = [name.partition("/")[0] if "/" in name else "" for name in samples.ids]
    split_of = {top: _split_in(top) for top in set(tops)}
    in_folders = all(split_of.values())
    splits = [
        split or (in_folders and split_of[top]) or "train"
        for split, top in zip(samples.splits, tops, strict=True)
    ]
    marked = in_folders or any(samples.splits)
    splits = sides(splits, "test" in splits) if marked else []
    return replace(samples, splits=splits, several=read["several"])
