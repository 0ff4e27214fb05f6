"""The photo that a table's cell stands for: a path, a bare id, a tool's address, or its bytes."""

import binascii
import os
import re
from base64 import b64decode
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tgg.core.base.errors import TggError, some
from tgg.read.samples.listing import entries, is_photo
from tgg.read.samples.samples import Samples

DATA_URI = re.compile(r"data:image/[\w.+-]+;base64,")
# Where a tool served the file from. Only its name says anything about this machine.
ADDRESS = re.compile(r"[a-z][a-z\d]+://|/data/(upload|local-files)/")
UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}-")
DEEPEST_FOLDER_SEARCHED = 3


class HeldPhoto(bytes):
    """A photo whose bytes are in its table, at `place`. It may have a file's `name`."""

    name, place = "", ""


def check_are_files(samples: Samples, use: str) -> None:
    if any(isinstance(item, HeldPhoto) for item in samples.items):
        raise TggError(
            f"{samples.place}: its photos are inside it, and only files can be {use}. Save them to "
            "a folder, and give that."
        )


class PhotoFinder:
    """Paths start at the `table`'s folder, below which a name that leads nowhere is looked for.
    With no table, they start at `folder` and are taken as they are.
    """

    def __init__(self, table: Path | None = None, folder: Path = Path()) -> None:
        self._table, self._folder = table, table.parent if table else folder

    def photo(self, cell: Any, place: str) -> Path | HeldPhoto | str:
        """A blank stays a blank."""
        name = ""
        if isinstance(cell, dict):
            name, cell = cell.get("path") or "", cell.get("bytes") or cell.get("path")
        if isinstance(cell, str) and (start := DATA_URI.match(cell)):
            text, cell = cell[start.end() :], b"?"  # Unless it decodes, it is a damaged photo.
            with suppress(binascii.Error, ValueError):
                cell = b64decode(text)
        if not isinstance(cell, bytes):
            return self.path(cell) if cell else ""
        photo = HeldPhoto(cell)
        photo.name, photo.place = name, place
        return photo

    def path(self, cell: str) -> Path:
        cell = cell.replace("\\", "/")
        if os.path.isfile(path := self._folder / cell) or not self._table:  # noqa: PTH113
            return path
        found = self._fitting(cell)
        # Kaggle's train.csv and test.csv may number their photos alike.
        found = [f for f in found if f.parent.name == self._table.stem] or found
        if len(found) > 1:
            names = some((f.relative_to(self._folder).as_posix() for f in found), 4)
            raise TggError(f'{self._table}: "{cell}" fits {names}. Write the whole path.')
        return found[0] if found else path

    def _fitting(self, cell: str) -> list[Path]:
        """A path keeps its folders: cats/1.jpg is never found as dogs/1.jpg."""
        if not ADDRESS.match(cell):
            *folders, name = cell.split("/")
            found = self._by_name.get(name, [])
            return [f for f in found if list(f.parts[-1 - len(folders) : -1]) == folders]
        *folders, name = unquote(cell.split("?d=")[-1].split("?")[0]).split("/")
        found = self._by_name.get(name) or self._by_name.get(UPLOAD_PREFIX.sub("", name), [])
        return [f for f in found if [f.parent.name] == folders[-1:]] or found

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """The photos below the folder, by their names with and without endings."""
        found, folders = defaultdict(list), [self._folder]
        for _ in range(DEEPEST_FOLDER_SEARCHED + 1):
            listed = [
                e for folder in folders if os.access(folder, os.R_OK) for e in entries(folder)
            ]
            folders = [Path(entry) for entry in listed if entry.is_dir(follow_symlinks=False)]
            for photo in filter(is_photo, map(Path, listed)):
                found[photo.name].append(photo)
                found[photo.stem].append(photo)
        return found
