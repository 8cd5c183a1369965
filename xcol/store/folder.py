"""A dataset's folder: its marker, its committed traces, and the removal of litter.

Nothing is locked, so buckets and clusters work as disks do. Each attempt at a trace has a version
that is later than any before it, and is committed by its manifest, which is written last. Readers
take a trace's latest committed version, so all earlier ones can be removed.
"""

import json
import os
import re
import time
from contextlib import AbstractContextManager, suppress
from typing import Any, BinaryIO, NamedTuple

from xcol.errors import XcolError, naming
from xcol.sources.location import LocalPath, Location

FORMAT_VERSION = 1
MARKER = "xcol.json"
MANIFESTS = "traces"
STAGING = "staging"
# Each table, and its message in protos/dataset.proto.
TABLES = {
    "planes": "Plane",
    "lines": "Line",
    "event_metadata": "EventMetadata",
    "stat_metadata": "StatMetadata",
    "programs": "Program",
    "kinds": "Kind",
    "events": "Event",
    "numbers": "Number",
}
TRACE_FILE = re.compile(r"(?P<trace>[0-9a-z]{12})-(?P<version>[0-9a-f]{20})\b")
# An attempt that has not committed after this long is dead.
ABANDONED_NS = 24 * 3600 * 10**9


class StoredTrace(NamedTuple):
    folder: "DatasetFolder"
    manifest: dict[str, Any]

    def files(self, table: str) -> list[Location]:
        stem = f"{self.manifest['trace']}-{self.manifest['version']}"
        parts = range(self.manifest["parts"].get(table, 0))
        return [self.folder.root / table / f"{stem}-{part}.parquet" for part in parts]


class DatasetFolder:
    def __init__(self, root: Location) -> None:
        self.root = root

    def exists(self) -> bool:
        """Whether this is a dataset; refuses one that is of a later format."""
        marker = self.root / MARKER
        with naming(str(self.root)):
            if not marker.is_file():
                return False
            version = _read_json(marker).get("version")
        if version != FORMAT_VERSION:
            raise XcolError(
                f"{self.root} is a dataset of format version {version}, and this xcol reads "
                f"version {FORMAT_VERSION}. Upgrade xcol."
            )
        return True

    def ensure(self) -> bool:
        """Makes this a dataset unless it is one; says whether it did."""
        if self.exists():
            return False
        with naming(str(self.root)):
            if self.root.is_file():
                raise XcolError(f"{self.root} is a file. Give a new folder for the dataset.")
            staged = (self.root / STAGING).names()
            foreign = [name for name in self.root.names() if name not in (STAGING, ".DS_Store")]
            foreign += [name for name in staged if not name.startswith(MARKER)]
            # Another convert may have begun this dataset a moment ago.
            if foreign and not self.exists():
                raise XcolError(
                    f"{self.root} holds other files, such as {min(foreign)}, and is not a dataset. "
                    "Give a new or empty folder."
                )
            self.write_marker()
        return True

    def write_marker(self) -> None:
        with self.create(self.root / MARKER) as file:
            file.write(json.dumps({"format": "xcol", "version": FORMAT_VERSION}).encode())

    def create(self, file: Location) -> AbstractContextManager[BinaryIO]:
        return file.create(self.root / STAGING)

    def commit(self, manifest: dict[str, Any]) -> None:
        name = f"{manifest['trace']}-{manifest['version']}.json"
        with self.create(self.root / MANIFESTS / name) as file:
            file.write(json.dumps(manifest).encode())

    def latest_versions(self) -> dict[str, str]:
        names = sorted((self.root / MANIFESTS).names())
        return {match["trace"]: match["version"] for match in map(TRACE_FILE.match, names) if match}

    def traces(self) -> list[StoredTrace]:
        with naming(str(self.root)):
            manifests: dict[str, dict[str, Any]] = {}
            versions = self.latest_versions()
            while missing := sorted(versions.keys() - manifests.keys()):
                try:
                    for trace in missing:
                        file = self.root / MANIFESTS / f"{trace}-{versions[trace]}.json"
                        manifests[trace] = _read_json(file)
                except FileNotFoundError:
                    # It was replaced since the listing.
                    if versions == (versions := self.latest_versions()):
                        raise
        return [StoredTrace(self, manifest) for manifest in manifests.values()]

    def sweep(self) -> None:
        """Removes replaced versions, and what killed attempts left behind."""
        with naming(str(self.root)):
            latest = self.latest_versions()
            abandoned = _version_at(time.time_ns() - ABANDONED_NS)
            for folder in (self.root / name for name in (MANIFESTS, STAGING, *TABLES)):
                for name in folder.names():
                    if match := TRACE_FILE.match(name):
                        live, version = latest.get(match["trace"], ""), match["version"]
                        is_litter = version < live or (version < abandoned and version != live)
                    else:
                        is_litter = name.startswith(MARKER) and _is_stale(folder / name)
                    if is_litter:
                        with suppress(PermissionError):  # on Windows, while a reader has it open
                            (folder / name).remove()

    def remove_if_unused(self) -> None:
        """Takes back a dataset that was made for traces that all failed."""
        if any((self.root / name).names() for name in (MANIFESTS, STAGING, *TABLES)):
            return
        (self.root / MARKER).remove()
        if isinstance(self.root, LocalPath):
            for name in (MANIFESTS, STAGING, *TABLES, ""):
                with suppress(OSError):
                    os.rmdir((self.root / name).path)


def new_version(after: str = "") -> str:
    """Later than `after` even where this machine's clock is behind."""
    return _version_at(max(time.time_ns(), int(after[:16] or "0", 16) + 1))


def _version_at(time_ns: int) -> str:
    return f"{time_ns:016x}{os.urandom(2).hex()}"


def _is_stale(file: Location) -> bool:
    with suppress(OSError):
        return time.time_ns() - os.stat(file.path).st_mtime_ns > ABANDONED_NS
    return False


def _read_json(file: Location) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(content := json.loads(file.read_bytes()), dict):
            return content
    raise XcolError(f"{file} is damaged. Restore it, or convert the traces into a new folder.")
