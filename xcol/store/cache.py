"""The per-user cache: a folder for each raw trace that was read, and for each set of stored views.

A reader holds a lease on its entries, and eviction passes those by. A lease is a lock, so it
ends with its process.
"""

import os
import re
import shutil
import sqlite3
import sys
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import xxhash

from xcol import __version__
from xcol.errors import XcolError
from xcol.sources.scratch import lock

DEFAULT_CAP = "10GB"
SIZE_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
ENTRY_NAME = re.compile(r"[0-9a-f]{32}")


def cache_folder() -> Path:
    if chosen := os.environ.get("XCOL_CACHE_DIR"):
        return Path(os.path.expanduser(chosen)).absolute()
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.path.expanduser(os.environ.get(variable) or default), "xcol").absolute()


def size_cap() -> int:
    text = os.environ.get("XCOL_CACHE_SIZE") or DEFAULT_CAP
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", text, re.IGNORECASE)
    if not match:
        raise XcolError(f"XCOL_CACHE_SIZE is {text!r}. Give a size such as 500MB or 20GB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** SIZE_UNITS[match[2].lower()])


class Cache:
    def __init__(self) -> None:
        self.root = cache_folder()
        self._entries = self.root / "entries"
        self._leases = self.root / "leases"
        self._lease: Path | None = None

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self._entries, self._leases):
                folder.mkdir(mode=0o700, exist_ok=True)
            with closing(lock(self.root / "lock")):
                yield
        except (OSError, sqlite3.Error) as error:
            raise XcolError(
                f"the cache {self.root} cannot be written: {getattr(error, 'strerror', error)}. "
                "Set XCOL_CACHE_DIR to a folder that can be, or convert the traces to a dataset."
            ) from None

    def lease(self, identities: list[str]) -> list[Path]:
        """An entry's folder for each identity, kept for as long as this object is."""
        names = list(map(_entry_name, identities))
        with self._exclusive():
            if self._lease is None:
                lease = self._leases / f"{os.urandom(16).hex()}.lock"
                self.release = weakref.finalize(self, _end_lease, lease, lock(lease), os.getpid())
                self._lease = lease
            with self._lease.with_suffix(".txt").open("a", encoding="ascii") as listing:
                listing.writelines(f"{name}\n" for name in names)
            for name in names:
                (self._entries / name).mkdir(exist_ok=True)
                os.utime(self._entries / name)
        return [self._entries / name for name in names]

    def entry(self, identity: str) -> Path:
        """Where the entry is, if it exists. Without a lease it may go at any moment."""
        return self._entries / _entry_name(identity)

    def close(self) -> None:
        if self._lease is not None:
            self.release()
            self._lease = None

    def sizes(self) -> dict[Path, int]:
        """The entries, least recently used first."""
        entries = [path for path in self._entries.glob("*") if ENTRY_NAME.fullmatch(path.name)]
        return {entry: _size_of(entry) for entry in sorted(entries, key=_last_used)}

    def trim(self, cap: int | None = None) -> int:
        """Evicts entries that are not in use until the rest fit; gives the size of the rest."""
        cap = size_cap() if cap is None else cap
        with self._exclusive():
            sizes = self.sizes()
            total = sum(sizes.values())
            in_use = self._in_use()
            for entry, size in sizes.items():
                if entry.name not in in_use and (total > cap or not size):
                    shutil.rmtree(entry, ignore_errors=True)
                    total -= size
        return total

    def _in_use(self) -> set[str]:
        names: set[str] = set()
        for lease in self._leases.glob("*.lock"):
            try:
                _end_lease(lease, lock(lease, timeout=0), os.getpid())
            except sqlite3.Error:
                with suppress(FileNotFoundError):
                    names.update(lease.with_suffix(".txt").read_text(encoding="ascii").split())
        return names


def _entry_name(identity: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{__version__} {identity}".encode())


def _end_lease(lease: Path, held: sqlite3.Connection, owner: int) -> None:
    if owner != os.getpid():  # a forked child leaves its parent's lease alone
        return
    held.close()
    for path in (lease.with_suffix(".txt"), lease):
        with suppress(OSError):
            path.unlink()


def _last_used(entry: Path) -> int:
    with suppress(FileNotFoundError):
        return entry.stat().st_mtime_ns
    return 0


def _size_of(entry: Path) -> int:
    total = 0
    for folder, _, names in os.walk(entry):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(folder, name))
    return total
