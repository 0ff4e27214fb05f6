"""What is costly to work out again, kept between runs. Work goes on where it cannot be kept."""

import hashlib
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from tgg.base.errors import warn
from tgg.base.files import cache_folder

SECONDS_BETWEEN_WRITES = 0.5
# A clock may tick too seldom to tell two writes apart, so younger files are always read.
SETTLED_SECONDS = 2


class Cache:
    """Bytes and a note under each key, in one SQLite file."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._waiting: list[tuple[str, bytes, str]] = []
        self._written = 0.0

    def get(self, key: str) -> tuple[bytes, str] | None:
        with suppress(sqlite3.Error):
            for row in self._database.execute("SELECT value, note FROM kept WHERE key = ?", [key]):
                return row
        return None

    def put(self, key: str, value: bytes, note: str = "") -> None:
        self._waiting.append((key, value, note))
        if time.monotonic() - self._written > SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        rows, self._waiting = self._waiting, []
        try:
            if rows:
                with self._database:
                    self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
        except sqlite3.Error as error:
            _warn_once(str(error))
        self._written = time.monotonic()


@contextmanager
def open_cache(name: str) -> Iterator[Cache]:
    table = "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB, note TEXT)"
    try:
        database = sqlite3.connect(cache_folder("encoded") / f"{name}.sqlite", timeout=600)
    except (OSError, sqlite3.Error) as error:
        _warn_once(str(error))
        database = sqlite3.connect(":memory:")
    with closing(database):
        try:
            database.execute(table)
        except sqlite3.Error as error:
            _warn_once(str(error))
        try:
            yield (kept := Cache(database))
        finally:
            kept.write()


@cache
def _warn_once(reason: str) -> None:
    if "no such table" not in reason:  # What kept the table from being made was said already.
        warn(
            f"the cache cannot be written ({reason}), so this work will be done again next time. "
            "Set TGG_CACHE to a folder that can be."
        )


def digest(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_digests(paths: Sequence[Path]) -> list[str]:
    """Each file's digest. A file is read again only if its size or times have changed."""
    digests = []
    with open_cache("digests") as kept:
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
