"""The reports folder of a project."""

from collections.abc import Mapping
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import some, warn
from tgg.core.writing.outputs import WRITTEN, Output
from tgg.core.writing.privacy import barriers_of

PAGE, SUSPECTS, TABLES = "report.html", "suspects.csv", "tables"


def write_reports(folder: Path, files: Mapping[str, bytes], force: bool = False) -> None:
    """A run that took an hour does not fail over an edited table: that one file is passed over."""
    output = Output(folder, force, barriers_of(layout.DATASET), WRITTEN)
    theirs = output.users_files(files)
    output.write({name: content for name, content in files.items() if name not in theirs})
    if theirs:
        warn(
            f"{folder}: {some(theirs)} were changed or written by someone else, and are left as "
            "they are. Move them, or replace them with: tgg report --force"
        )


def strangers_in_reports(folder: Path) -> list[Path]:
    tables = (path.relative_to(folder).as_posix() for path in (folder / TABLES).rglob("*"))
    theirs = Output(folder, record=WRITTEN).users_files([PAGE, SUSPECTS, *tables])
    return [folder / name for name in theirs]
