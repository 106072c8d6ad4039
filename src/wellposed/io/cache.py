"""A bounded store, outside the user's folders, for what was slow to work out about their pictures."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from wellposed.errors import InputError

FORMAT_VERSION = 1  # it is in the file's name, so that two releases can be used side by side
MOST_BYTES = 2 * 10**9
STALE_SECONDS = 3600  # a use is written down at most so often, so that reading seldom writes
TABLES = """
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("WELLPOSED_CACHE") or Path(base, "wellposed"))


def key_for(path: Path, *about: object) -> bytes:
    """Changes with the file. Copying tools can keep the time of writing, but not that of the last change."""
    status = path.stat()
    state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return hashlib.sha256(ascii((os.path.abspath(path), state, about)).encode()).digest()  # noqa: PTH100


class Cache:
    """When it is full, the entries that were used longest ago make room."""

    def __init__(self, database: sqlite3.Connection | None) -> None:
        self.database = database

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if self.database is None:
            return {}
        query = f"SELECT key, used, value FROM entries WHERE key IN ({', '.join('?' * len(keys))})"
        rows = self.database.execute(query, keys).fetchall()
        now = time.time()
        with self.database:
            stale = [(now, key) for key, used, _ in rows if used < now - STALE_SECONDS]
            if stale:
                self.database.executemany("UPDATE entries SET used = ? WHERE key = ?", stale)
        return {key: value for key, _, value in rows}

    def put(self, values: Mapping[bytes, bytes]) -> None:
        if self.database is None or not values:
            return
        now = time.time()
        with self.database:
            rows = [(key, now, value) for key, value in values.items()]
            self.database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            oldest = "DELETE FROM entries WHERE key = (SELECT key FROM entries ORDER BY used LIMIT 1)"
            while _bytes_used(self.database) > MOST_BYTES and self.database.execute(oldest).rowcount:
                pass


def _bytes_used(database: sqlite3.Connection) -> int:
    query = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return database.execute(query).fetchone()[0]


@contextmanager
def open_cache(where: bool | Path = True) -> Iterator[Cache]:
    """The one in that folder, or with True the usual one. With False it holds nothing."""
    if not where:
        yield Cache(None)
        return
    folder = where if isinstance(where, Path) else cache_folder()
    path = folder / f"pictures-{FORMAT_VERSION}.sqlite"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)  # it tells what is in private pictures
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
            database.executescript(TABLES)
            yield Cache(database)
    except sqlite3.Error as error:
        raise InputError(
            f"The cache {path} cannot be used ({error}). Delete it, or add --no-cache."
        ) from None
