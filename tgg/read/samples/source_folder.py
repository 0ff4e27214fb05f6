"""The names of the tables that a source folder may hold."""

import re
from pathlib import Path

from tgg.core.base.errors import TggError, some
from tgg.read.samples.listing import subfolders
from tgg.read.tables.tables import READERS

# Other tools leave a classes.txt or classes.json that is no table.
TABLE_SUFFIXES = tuple(suffix for suffix in READERS if suffix not in (".txt", ".json"))
# In each pair, the second names are looked for only where none of the first is found.
CLASS_FILES = ("classes.csv", "classes.xlsx"), tuple(f"classes{end}" for end in TABLE_SUFFIXES)
SAMPLE_FILES = ("samples.csv", "samples.parquet"), tuple(f"samples{end}" for end in TABLE_SUFFIXES)
LABEL_FILES = (("labels.csv", "train.csv", "train_labels.csv", "trainlabels.csv"),)
PHOTO_FOLDER = re.compile(r"(train|test)?[-_ ]?(images)?", re.IGNORECASE)


def table_of_samples(folder: Path) -> Path | None:
    """The samples' table, or else a table of labels beside folders that name no classes."""
    if table := find_one(folder, SAMPLE_FILES):
        return table
    below = subfolders(folder)
    if below and all(PHOTO_FOLDER.fullmatch(f.name) and not subfolders(f) for f in below):
        return find_one(folder, LABEL_FILES)
    return None


def find_one(folder: Path, choices: tuple[tuple[str, ...], ...]) -> Path | None:
    """Find the entry with one of those names, in any letter case. Two are refused."""
    for names in choices:
        found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
        if len(found) > 1:
            raise TggError(
                f"{folder}: there are both {some(p.name for p in found)}. Keep only one."
            )
        if found:
            return found[0]
    return None
