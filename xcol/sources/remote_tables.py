"""The file system through which DuckDB reads a dataset in a bucket.

DuckDB asks for each file's size, time and footer many times over, one file after another. A
dataset's Parquet files never change, so a listing and a round of concurrent requests answer all.
"""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from xcol.sources.remote import REQUESTS_AT_ONCE

VERSIONED = re.compile(r"[0-9a-f]{20}-\d+\.parquet$")
ESCAPED_WILDCARD = re.compile(r"\[([*?[])\]")
TAIL_BYTES = 64 << 10
KEPT_BYTES = 64 << 20


class _Tables(AbstractFileSystem):
    """Any other file, which only a user's own SQL names, is the driver's to read."""

    cachable = False

    def __init__(self, driver: Any) -> None:
        super().__init__()
        self._driver = driver
        self._lock = threading.RLock()
        self._sizes: dict[str, dict[str, int]] = {}  # by folder, then by path
        self._tails: dict[str, bytes] = {}
        self._kept_bytes = 0

    def _listing(self, path: str) -> dict[str, int]:
        folder = path.rpartition("/")[0]
        with self._lock:
            if path not in self._sizes.get(folder, {}):
                files = self._driver.ls(folder, detail=True)
                self._sizes[folder] = {file["name"]: file["size"] for file in files}
            return self._sizes[folder]

    def _tail(self, path: str) -> bytes:
        """The end of a file, or all of a small one. Those of its neighbours come along."""
        with self._lock:
            if path not in self._tails:
                while self._kept_bytes > KEPT_BYTES:
                    self._kept_bytes -= len(self._tails.pop(next(iter(self._tails))))
                sizes = self._listing(path)
                others = [name for name in sizes if name != path and name not in self._tails]
                with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                    fetches = {
                        name: pool.submit(self._fetch_tail, name, sizes.get(name, 0))
                        for name in [path, *others][:REQUESTS_AT_ONCE]
                    }
                for name, fetch in fetches.items():
                    if name == path or not fetch.exception():
                        self._tails[name] = fetch.result()
                        self._kept_bytes += len(self._tails[name])
            return self._tails[path]

    def _fetch_tail(self, path: str, size: int) -> bytes:
        return self._driver.cat_file(path, start=max(0, size - TAIL_BYTES), end=size)

    def glob(self, path: str, **options: Any) -> Any:
        literal = ESCAPED_WILDCARD.sub(r"\1", self._strip_protocol(path))
        if VERSIONED.search(path) and literal in self._listing(literal):
            return [literal]
        return self._driver.glob(path, **options)

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        if VERSIONED.search(name) and name in (sizes := self._listing(name)):
            return {"name": name, "size": sizes[name], "type": "file"}
        return self._driver.info(path, **options)

    def ls(self, path: str, detail: bool = True, **options: Any) -> Any:
        return self._driver.ls(path, detail=detail, **options)

    def modified(self, path: str) -> datetime:
        if VERSIONED.search(path):
            return datetime.fromtimestamp(0, UTC)
        return self._driver.modified(path)

    def cat_file(self, path: str, start: int, end: int, **options: Any) -> bytes:
        tail_start = max(0, self.size(path) - TAIL_BYTES)
        if start >= tail_start:
            return self._tail(path)[start - tail_start : end - tail_start]
        return self._driver.cat_file(path, start=start, end=end)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode == "rb" and VERSIONED.search(path):
            return AbstractBufferedFile(self, path, cache_type="none")
        return self._driver.open(path, mode)


@cache
def _class_for(protocol: str | tuple[str, ...]) -> type[_Tables]:
    return type("Tables", (_Tables,), {"protocol": protocol})


def tables_filesystem(driver: Any) -> AbstractFileSystem:
    return _class_for(driver.protocol)(driver)
