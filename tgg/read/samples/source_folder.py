"""What a source folder holds: perhaps a table of classes, and samples in one of their layouts."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.data.dataset import Encoding
from tgg.read.samples.folders import entries, folder_samples, is_listing, subfolders, walk
from tgg.read.samples.sample_table import table_samples
from tgg.read.samples.samples import Samples
from tgg.read.tables.tables import TABLE_SUFFIXES

# The second of each pair is read only where the first is absent.
CLASS_FILES = ("classes.csv", "classes.xlsx"), ("classes.tsv", "classes.parquet", "classes.jsonl")
SAMPLE_FILES = ("samples.csv", "samples.parquet"), ("samples.tsv", "samples.xlsx", "samples.jsonl")
DATA_SUFFIXES = {
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".jsonl",
    ".npy",
    ".npz",
    ".zip",
}
LAYOUTS = "a folder of photos or texts for each class, or a samples.csv with a label column"


@dataclass(frozen=True)
class Contents:
    """`samples` is None where nothing says what the rows are. `empty` are class folders."""

    classes: Path | None
    samples: Iterable[Samples] | None
    empty: list[str]


def find_one(folder: Path, choices: tuple[tuple[str, ...], ...]) -> Path | None:
    """The entry with one of those names, in any letter case."""
    for names in choices:
        found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
        if len(found) > 1:
            raise TggError(
                f"{folder}: there are both {some(p.name for p in found)}. Keep only one."
            )
        if found:
            return found[0]
    return None


def not_a_folder(path: Path) -> TggError:
    found = "it is a file" if path.exists() else "there is no such folder"
    return TggError(f"{path}: {found}. Give a folder that holds {LAYOUTS}.")


def contents(folder: Path, encoding: Encoding | None = None, reading: Reading = PLAIN) -> Contents:
    """Tables are read only as `samples` is walked, for a model if there is an `encoding`.

    A table of samples is a source by itself.
    """
    reading = encoding.reading if encoding else reading
    if folder.is_file() and folder.suffix.lower() in TABLE_SUFFIXES:
        return Contents(None, table_samples(folder, encoding, reading=reading), [])
    if not folder.is_dir():
        raise not_a_folder(folder)
    classes = find_one(folder, CLASS_FILES)
    table = find_one(folder, SAMPLE_FILES)
    unread = [
        path.name
        for path in map(Path, entries(folder))
        if path.is_file() and path not in (classes, table) and _looks_like_data(path)
    ]
    if unread and not (classes or encoding) and (table or subfolders(folder)):
        warn(f"{folder}: there is no classes.csv, and {some(unread, 4)} is not read in its place.")
    if table:
        return Contents(classes, table_samples(table, encoding, reading=reading), [])
    samples, empty = folder_samples(folder, reading)
    if len(samples):
        return Contents(classes, [samples], empty)
    # Data under another name must not turn into a model that has learned from nothing.
    unread = [name for name in unread if not name.lower().startswith("classes.") or not classes]
    unread += [f.relative_to(folder).as_posix() for f in walk(folder) if f.parent != folder]
    if unread or not (classes or empty):
        found = f", only {some(unread, 4)}" if unread else ""
        raise TggError(
            f"{folder}: there are no samples here{found}. Add {LAYOUTS}, or give tgg fit "
            "the table itself. "
            "To start from names, keep only a classes.csv with a name column."
        )
    photos = empty or any(entry.name.lower() == "images" for entry in entries(folder))
    return Contents(classes, [samples] if photos else None, empty)


def _looks_like_data(file: Path) -> bool:
    named_so = file.name.lower().startswith(("class", "sample"))
    return (named_so or file.suffix.lower() in DATA_SUFFIXES) and not is_listing(file)
