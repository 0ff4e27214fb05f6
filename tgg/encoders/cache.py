"""Keeping vectors and the digests of files between runs, in SQLite. A failure never stops a run.

diskcache took 6 to 9 CPU-seconds to write 100,000 small vectors, where this takes 2, and read them
no faster. It would also need the same checksums and handling of damage, and a guard against pickle.
"""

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

TABLE = "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB, note TEXT)"
SECONDS_BETWEEN_WRITES = 0.5
CHECKSUM_BYTES = 4
# A file's times may be too coarse to tell two writes apart, so a newer file is always read.
SECONDS_UNTIL_TIMES_ARE_TRUSTED = 2


class Cache:
    """Bytes and a note under each key. A damaged entry counts as absent, and a damaged file is
    deleted on closing. With no name, or where the disk fails, nothing is kept.
    """

    def __init__(self, name: str | None) -> None:
        self._database: sqlite3.Connection | None = None
        self._is_damaged = False
        self._unwritten: list[tuple[str, bytes, str]] = []
        self._written_at = 0.0
        if name:
            self._connect(name)

    def get(self, key: str) -> tuple[bytes, str] | None:
        query = "SELECT value, note FROM kept WHERE key = ?"
        try:
            found = self._database.execute(query, [key]).fetchall() if self._database else []
        except sqlite3.Error as error:
            self._is_damaged |= _means_damage(error)
            return None
        for stored, note in found:
            value = stored[CHECKSUM_BYTES:] if isinstance(stored, bytes) else b""
            if stored == _with_checksum(key, value, note):
                return value, note
        return None

    def put(self, key: str, value: bytes, note: str = "") -> None:
        self._unwritten.append((key, _with_checksum(key, value, note), note))
        if time.monotonic() - self._written_at > SECONDS_BETWEEN_WRITES:
            self._write()

    def close(self) -> None:
        self._write()
        if self._database:
            self._database.close()
        if self._is_damaged:
            with suppress(OSError):
                self._path.unlink(missing_ok=True)
                warn(f"{self._path}: this cache was damaged, and is started again.")

    def _connect(self, name: str) -> None:
        with self._noting_failure():
            self._path = cache_folder("encoded") / f"{name}.sqlite"
            self._path.touch(0o600)
            with ExitStack() as on_failure:
                database = sqlite3.connect(self._path, timeout=600)
                on_failure.callback(database.close)
                database.execute(TABLE)
                on_failure.pop_all()
            self._database = database

    def _write(self) -> None:
        rows, self._unwritten = self._unwritten, []
        if rows and self._database:
            with self._noting_failure(), self._database:
                self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
        self._written_at = time.monotonic()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self._is_damaged |= _means_damage(error)
            if not self._is_damaged:
                _warn_once(str(error))


def open_cache(name: str, wanted: bool = True) -> closing[Cache]:
    """Open the user's cache of that name. If it is switched off, it keeps nothing."""
    allowed = os.environ.get("TGG_NO_CACHE", "").lower() in ("", "0", "false", "no")
    return closing(Cache(name if wanted and allowed else None))


def _with_checksum(key: str, value: bytes, note: str) -> bytes:
    checksum = zlib.crc32(value, zlib.crc32(ascii((key, note)).encode()))
    return checksum.to_bytes(CHECKSUM_BYTES) + value


def _means_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 255
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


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
    """Give each file's digest. A file is read again only if its size or times have changed."""
    digests = []
    with open_cache("digests-2") as kept:
        for path in paths:
            status = path.stat()
            key = ascii((str(path.absolute()), status.st_ino))
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            known, known_stamp = kept.get(key) or (b"", "")
            if known_stamp != stamp:
                is_trusted = time.time() - status.st_ctime > SECONDS_UNTIL_TIMES_ARE_TRUSTED
                known = digest(path).encode()
                if is_trusted:
                    kept.put(key, known, stamp)
            digests.append(known.decode())
    return digests


def joint_digest(names: Sequence[str], digests: Sequence[str]) -> str:
    """Give one digest for a set of named files, whatever their order."""
    return "sha256:" + digest(ascii(sorted(zip(names, digests, strict=True))).encode())
