"""What a source to train on holds: perhaps a table of classes, and perhaps samples."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import Reading
from tgg.read.samples.folders import empty_class_folders, is_listing
from tgg.read.samples.inputs import sample_batches
from tgg.read.samples.listing import entries, subfolders, walk
from tgg.read.samples.samples import Samples
from tgg.read.samples.source_folder import CLASS_FILES, TABLE_SUFFIXES, find_one, table_of_samples
from tgg.read.tables.tables import READERS

DATA_SUFFIXES = {*TABLE_SUFFIXES, ".xls", ".ods", ".npy", ".npz", ".zip"}
LAYOUTS = "a folder of photos or texts for each class, or a samples.csv with a label column"


@dataclass(frozen=True)
class Contents:
    """`batches` is None where nothing says what the rows are. Empty folders are classes too."""

    classes: Path | None
    batches: Iterable[Samples] | None
    empty_folders: list[str] = field(default_factory=list)


def contents(source: Path, reading: Reading) -> Contents:
    """Look into a folder, or a table of samples, and name any data that would go unread."""
    if source.is_file() and source.suffix.lower() in READERS:
        return Contents(None, sample_batches(source, labels="required", reading=reading))
    if not source.is_dir():
        found = "it is a file" if source.exists() else "there is no such folder"
        raise TggError(f"{source}: {found}. Give a folder that holds {LAYOUTS}.")
    classes, table = find_one(source, CLASS_FILES), table_of_samples(source)
    paths = list(map(Path, entries(source)))
    unread = [
        path.name for path in paths if path not in (classes, table) and _looks_like_data(path)
    ]
    if unread and not classes and (table or subfolders(source)):
        warn(f"{source}: there is no classes.csv, and {some(unread, 4)} is not read in its place.")
    batches = sample_batches(source, labels="required", reading=reading)
    if table:
        return Contents(classes, batches)
    (samples,) = batches
    empty = [] if samples.splits else empty_class_folders(source)
    if len(samples):
        return Contents(classes, batches, empty)
    # Data under another name must not turn into a model that has learned from nothing.
    unread = [name for name in unread if not name.lower().startswith("classes.") or not classes]
    unread += [f.relative_to(source).as_posix() for f in walk(source) if f.parent != source]
    if unread or not (classes or empty):
        found = f", only {some(unread, 4)}" if unread else ""
        raise TggError(
            f"{source}: there are no samples here{found}. Add {LAYOUTS}, or give tgg fit "
            "the table itself. To start from names, keep only a classes.csv with a name column."
        )
    takes_photos = empty or any(path.name.lower() == "images" for path in paths)
    return Contents(classes, batches if takes_photos else None, empty)


def _looks_like_data(path: Path) -> bool:
    is_named_so = path.name.lower().startswith(("class", "sample"))
    is_data = is_named_so or path.suffix.lower() in DATA_SUFFIXES
    return is_data and path.is_file() and not is_listing(path)
