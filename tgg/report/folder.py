"""The reports folder, in which only files that tgg wrote are ever replaced."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from tgg.base.errors import some, warn
from tgg.base.files import read_json, write_bytes, write_json

PAGE, SUSPECTS, TABLES, RECORD = "report.html", "suspects.csv", "tables", ".written.json"
# The first release kept no record, so its files are known by their names.
FIRST_TABLES = re.compile(
    r"tables/(scores|published|hardest|srg|clusters|trials|main_table|baselines|parts|departures"
    r"|regularisations|sensitivity|few_shot_\d+)\.(csv|md|tex)"
)


def write_reports(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, and remove those of an earlier report that are no longer made."""
    ours = _ours(folder)
    kept = [name for name in files if (folder / name).exists() and name not in ours]
    written = {name: [_digest(content)] for name, content in files.items() if name not in kept}
    # Both versions are recorded first, so that an interruption leaves every file known.
    both = {name: [*ours.get(name, []), *written.get(name, [])] for name in ours | written}
    write_json(folder / RECORD, both)
    for name in written:
        write_bytes(folder / name, files[name])
    for name in ours.keys() - written.keys():
        (folder / name).unlink()
    write_json(folder / RECORD, written)
    if kept:
        warn(
            f"{folder}: {some(kept)} were changed or written by someone else, and are left as "
            "they are. Move them to get new ones."
        )


def strangers_in_reports(folder: Path) -> list[Path]:
    ours = _ours(folder)
    return [path for path in _files(folder) if path.relative_to(folder).as_posix() not in ours]


def _files(folder: Path) -> list[Path]:
    paths = [folder / PAGE, folder / SUSPECTS, *sorted((folder / TABLES).rglob("*"))]
    return [path for path in paths if path.is_file()]


def _ours(folder: Path) -> dict[str, list[str]]:
    found = {p.relative_to(folder).as_posix(): _digest(p.read_bytes()) for p in _files(folder)}
    if (folder / RECORD).exists():
        record = read_json(folder / RECORD)
        return {name: [digest] for name, digest in found.items() if digest in record.get(name, [])}
    if PAGE not in found or b"this page was written, by tgg" not in (folder / PAGE).read_bytes():
        return {}
    return {n: [digest] for n, digest in found.items() if n == PAGE or FIRST_TABLES.fullmatch(n)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
