"""What is costly to work out again, kept between runs. Work goes on where it cannot be kept."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from tgg.core.base.errors import warn
from tgg.core.writing.files import cache_folder, file_digest

SECONDS_BETWEEN_WRITES = 0.5
SEAL = 4  # Bytes of checksum before each value.
# A clock may tick too seldom to tell two writes apart, so younger files are always read.
SETTLED_SECONDS = 2


class Cache:
    """Bytes and a note under each key, in one SQLite file. What is damaged counts as absent."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._waiting: list[tuple[str, bytes, str]] = []
        self._written = 0.0
        self.is_corrupt = False

    def get(self, key: str) -> tuple[bytes, str] | None:
        try:
            found = self._database.execute("SELECT value, note FROM kept WHERE key = ?", [key])
            for stored, note in found:
                if isinstance(stored, bytes) and stored == _sealed(key, stored[SEAL:], note):
                    return stored[SEAL:], note
        except sqlite3.Error as error:
            self.is_corrupt |= _says_corrupt(error)
        return None

    def put(self, key: str, value: bytes, note: str = "") -> None:
        self._waiting.append((key, _sealed(key, value, note), note))
        if time.monotonic() - self._written > SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        rows, self._waiting = self._waiting, []
        try:
            if rows:
                with self._database:
                    self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
        except sqlite3.Error as error:
            self.is_corrupt |= _says_corrupt(error)
            if not self.is_corrupt:
                _warn_once(str(error))
        self._written = time.monotonic()


def _sealed(key: str, value: bytes, note: str) -> bytes:
    return zlib.crc32(value, zlib.crc32(ascii((key, note)).encode())).to_bytes(SEAL) + value


def _says_corrupt(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 255 in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
    )


@contextmanager
def open_cache(name: str, on_disk: bool = True) -> Iterator[Cache]:
    """A corrupt file is thrown away, so that the work is kept again."""
    database, path = _connected(name, on_disk)
    kept = Cache(database)
    try:
        with closing(database):
            try:
                yield kept
            finally:
                kept.write()
    finally:
        if kept.is_corrupt and path:
            with suppress(OSError):
                _discard(path)


def _connected(name: str, on_disk: bool) -> tuple[sqlite3.Connection, Path | None]:
    """In memory, where the cache is switched off or cannot be used."""
    if on_disk and os.environ.get("TGG_NO_CACHE", "").lower() in ("", "0", "false", "no"):
        try:
            path = cache_folder("encoded") / f"{name}.sqlite"
            path.touch(0o600)
            try:
                return _with_table(path), path
            except sqlite3.Error as error:
                if not _says_corrupt(error):
                    raise
            _discard(path)
            return _with_table(path), path
        except (OSError, sqlite3.Error) as error:
            _warn_once(str(error))
    return _with_table(":memory:"), None


def _with_table(path: Path | str) -> sqlite3.Connection:
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(sqlite3.connect(path, timeout=600)))
        database.execute(
            "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB, note TEXT)"
        )
        on_failure.pop_all()
    return database


def _discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    warn(f"{path}: this cache was damaged, and is started again.")


@cache
def _warn_once(reason: str) -> None:
    warn(
        f"the cache cannot be written ({reason}), so this work will be done again next time. "
        "Set TGG_CACHE to a folder that can be."
    )


def digest(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    return file_digest(content)


def remembered_digests(paths: Sequence[Path]) -> list[str]:
    """Each file's digest. A file is read again only if its size or times have changed."""
    digests = []
    with open_cache("digests-2") as kept:  # An earlier release could not read these values.
        for path in paths:
            found = path.stat()
            key = ascii((str(path.absolute()), found.st_ino))
            stamp = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
            known, known_stamp = kept.get(key) or (b"", "")
            if known_stamp != stamp:
                settled = time.time() - found.st_ctime > SETTLED_SECONDS
                known = digest(path).encode()
                if settled:
                    kept.put(key, known, stamp)
            digests.append(known.decode())
    return digests


def joint_digest(names: Sequence[str], digests: Sequence[str]) -> str:
    return "sha256:" + digest(ascii(sorted(zip(names, digests, strict=True))).encode())
