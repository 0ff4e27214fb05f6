"""The names of the tables that a source folder may hold."""

from pathlib import Path

from tgg.core.base.errors import TggError, some
from tgg.read.tables.tables import READERS

# Other tools leave a classes.txt that is no table.
TABLE_SUFFIXES = tuple(suffix for suffix in READERS if suffix != ".txt")
# In each pair, the second names are looked for only where none of the first is found.
CLASS_FILES = ("classes.csv", "classes.xlsx"), tuple(f"classes{end}" for end in TABLE_SUFFIXES)
SAMPLE_FILES = ("samples.csv", "samples.parquet"), tuple(f"samples{end}" for end in TABLE_SUFFIXES)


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
