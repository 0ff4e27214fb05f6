"""The one way to write an output: it replaces only what tgg wrote and nobody has changed since."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tgg.core.base.errors import TggError, some
from tgg.core.writing.drafts import beside, current, drafted, files_in
from tgg.core.writing.files import atomic, file_digest, read_json
from tgg.core.writing.privacy import PUBLIC, Barriers

WRITTEN = ".written.json"
ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError)
# By a file's name, the digests that it may have: two while it is being replaced.
Record = dict[str, list[str]]


@dataclass(frozen=True)
class Output:
    """A file, or with a `record` a folder of files, in which any others stay where they are.

    A hidden record of digests shows what tgg wrote. A file has it beside itself, and a folder
    inside, under a name for each kind of output. `force` replaces the user's files too.
    `barriers` are those of the files that the rows came from. An output that must be `alone`
    does not start in a folder that holds other things.
    """

    path: Path
    force: bool = False
    barriers: Barriers = PUBLIC
    record: str | None = None
    alone: bool = False

    def check(self, names: Iterable[str] = ()) -> None:
        """Refuse if writing the file, or these `names` in the folder, would lose anything."""
        if not self._is_folder and self.path.is_dir():
            raise TggError(f"{self.path}: that is a folder. Give the name of a file.")
        names = list(names) if self._is_folder and self.path.is_dir() else ["."]
        for path in (self.path / name for name in names if name != "."):
            if path.is_dir() and not path.is_symlink():
                raise TggError(f"{path}: that is a folder, where tgg writes a file. Move it.")
        if theirs := self.users_files(names):
            raise TggError(
                f"{self.path / theirs[0]}: it exists, and tgg did not write it, or it was changed "
                "since. Choose another path, or replace it with --force."
            )
        is_first = self.alone and not any(current(self.path, name).exists() for name in names)
        if is_first and not self.force and (others := sorted(self.path.glob("[!.]*"))):
            raise TggError(
                f"{self.path}: it holds other things ({some((path.name for path in others), 3)}). "
                "Choose another path, or write into it with --force."
            )

    def users_files(self, names: Iterable[str]) -> list[str]:
        """Those of the names that must stay as they are. An empty file has nothing to lose."""
        paths = {name: self.path / name for name in names}
        filled = [name for name, path in paths.items() if path.is_file() and path.stat().st_size]
        ours = self.unchanged(filled) if filled and not self.force else filled
        return sorted(set(filled) - set(ours))

    def unchanged(self, names: Iterable[str]) -> Record:
        """Those of the names whose files are as tgg wrote them."""
        record, paths = self.recorded(), ((name, self.path / name) for name in names)
        found = {n: file_digest(path) for n, path in paths if n in record and path.is_file()}
        return {name: [digest] for name, digest in found.items() if digest in record[name]}

    def recorded(self) -> Record:
        """Empty where there is no sound record. A name that leads out of the folder is dropped."""
        root = self.path.resolve()
        with suppress(*ABSENT, ValueError, AttributeError, TypeError):
            return {
                name: list(digests)
                for name, digests in read_json(self._record_path).items()
                if (root / name).resolve().is_relative_to(root)
            }
        return {}

    @contextmanager
    def writing(self, stale: Collection[str] | None = None) -> Iterator[Path]:
        """Yield where to write the file, or the folder's files, and then put them in place.

        `stale` names the folder's files to remove, and is read at the end. By default, they are
        those of the last output that this one lacks.
        """
        with drafted(self.path, self._is_folder) as draft:
            yield draft.path
            names = files_in(draft.path) if self._is_folder else ["."]
            self.check(names)
            if stale is None:
                stale = self.unchanged(self.recorded().keys() - names)
            with self._recording(draft.path, names):
                draft.commit(self.barriers, stale)

    def write(self, files: Mapping[str, bytes]) -> None:
        with self.writing() as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)

    @contextmanager
    def _recording(self, draft: Path, names: list[str]) -> Iterator[None]:
        """Old and new digests are both noted first, so that a kill leaves every file known."""
        old, new = self.recorded(), {name: [file_digest(draft / name)] for name in names}
        if self._is_folder and not self.path.is_dir():
            (draft / self._record_path.name).write_text(json.dumps(new))
            yield
            return
        self._note(old | {name: [*old.get(name, []), *new[name]] for name in new})
        yield
        kept = {name: old[name] for name in old if os.path.lexists(self.path / name)}
        with suppress(OSError):  # The output is in place, and the record above still holds.
            self._note(kept | new)

    def _note(self, record: Record) -> None:
        with atomic(self._record_path, self.barriers) as draft:
            draft.write_text(json.dumps(record))

    @property
    def _is_folder(self) -> bool:
        return self.record is not None

    @property
    def _record_path(self) -> Path:
        return self.path / self.record if self.record else beside(self.path.resolve(), WRITTEN)
