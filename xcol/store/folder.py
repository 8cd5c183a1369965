"""A dataset's folder: its marker, its committed traces, and the removal of litter.

Nothing is locked, so buckets and clusters work as disks do. An attempt at a trace writes its files
under a version of its own, and then commits them with a manifest, which can be written only once:
of two attempts the first to finish stands, and the other never disturbs a reader. To replace a
trace is to write the manifest of its next generation. Readers take the latest generation.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any, BinaryIO, NamedTuple

from xcol.errors import XcolError, naming
from xcol.generated.fields import MESSAGES
from xcol.sources.location import PARTIAL, Location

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
SUBFOLDERS = (MANIFESTS, STAGING, *TABLES)
# A version is a generation, the second in which the attempt began, and a random number.
GENERATION_DIGITS = 6
TRACE_FILE = re.compile(
    r"(?P<trace>[0-9a-z]{12})-"
    r"(?P<version>(?P<generation>[0-9a-f]{6})(?:(?P<began>[0-9a-f]{8})[0-9a-f]{6})?)[-.]"
)
MANIFEST_NAME = re.compile(r"[0-9a-z]{12}-[0-9a-f]{6}\.json")
MANIFEST_FIELDS = {"version", "parts", "run_name", "stamp", "digest"}
MANIFEST_FIELDS |= {name for name, *_ in MESSAGES["Trace"]}
# An attempt that has not committed after this long is dead.
ABANDONED_S = 24 * 3600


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
            # A URL that grants one file may refuse, or answer to, any name below it.
            if self.root.is_file() or not marker.is_file():
                return False
            content = _parse(marker.read_bytes())
        if content.get("format") != "xcol" or "version" not in content:
            raise _damaged(marker)
        if content["version"] != FORMAT_VERSION:
            raise XcolError(
                f"{self.root} is a dataset of format version {content['version']}, and this xcol "
                f"reads version {FORMAT_VERSION}. Upgrade xcol."
            )
        return True

    def ensure(self) -> bool:
        """Makes this a dataset unless it is one; says whether it did."""
        if self.exists():
            return False
        with naming(str(self.root)):
            if self.root.is_file():
                raise XcolError(f"{self.root} is a file. Give a new folder for the dataset.")
            foreign = next(self._foreign_files(), None)
            # Another convert may have begun this dataset a moment ago.
            if foreign and not self.exists():
                raise XcolError(
                    f"{self.root} holds other files, such as {foreign}, and is not a dataset. "
                    "Give a new or empty folder."
                )
            marker = {"format": "xcol", "version": FORMAT_VERSION}
            self._replace(self.root / MARKER, marker)
        return True

    def _foreign_files(self) -> Iterator[str]:
        for name in sorted(self.root.names()):
            if name in SUBFOLDERS and not (self.root / name).is_file():
                for inner in sorted((self.root / name).names()):
                    if not TRACE_FILE.match(inner) and not _is_partial_marker(inner):
                        yield f"{name}/{inner}"
            elif name != ".DS_Store":
                yield name

    def create(self, file: Location) -> AbstractContextManager[BinaryIO]:
        return file.create(self.root / STAGING)

    def commit(self, manifest: dict[str, Any]) -> None:
        """Fails if another attempt at this generation of the trace has committed."""
        self._manifest_file(manifest).write_once(json.dumps(manifest).encode(), self.root / STAGING)

    def amend(self, manifest: dict[str, Any]) -> None:
        self._replace(self._manifest_file(manifest), manifest)

    def _manifest_file(self, manifest: dict[str, Any]) -> Location:
        generation = manifest["version"][:GENERATION_DIGITS]
        return self.root / MANIFESTS / f"{manifest['trace']}-{generation}.json"

    def _replace(self, target: Location, content: dict[str, Any]) -> None:
        def write() -> None:
            with self.create(target) as file:
                file.write(json.dumps(content).encode())

        try:
            write()
        except FileNotFoundError:  # a sweep took the staged file for one that was left behind
            write()

    def traces(self, key: str = "") -> list[StoredTrace]:
        """The committed traces; with `key`, only that one."""
        folder = self.root / MANIFESTS
        with naming(str(self.root)):
            names = self._latest_manifests(key)
            while True:
                try:
                    contents = folder.read_each(names)
                    break
                except FileNotFoundError:  # unless it was replaced since the listing
                    if names == (names := self._latest_manifests(key)):
                        raise
        manifests = [_parse(content) for content in contents]
        for name, manifest in zip(names, manifests, strict=True):
            stem = f"{manifest.get('trace')}-{manifest.get('version')}"
            if not manifest.keys() >= MANIFEST_FIELDS or not stem.startswith(
                name.removesuffix(".json")
            ):
                raise _damaged(folder / name)
        return [StoredTrace(self, manifest) for manifest in manifests]

    def _latest_manifests(self, key: str) -> list[str]:
        names = sorted(name for name in (self.root / MANIFESTS).names() if name.startswith(key))
        latest = {name.partition("-")[0]: name for name in names if MANIFEST_NAME.fullmatch(name)}
        return list(latest.values())

    def sweep(self) -> None:
        """Removes replaced generations, and what killed attempts left behind."""
        live = {trace.manifest["trace"]: trace.manifest["version"] for trace in self.traces()}
        with naming(str(self.root)):
            files = [
                self.root / folder / name
                for folder in SUBFOLDERS
                for name in (self.root / folder).names()
                if _is_litter(name, live) or (folder == STAGING and self._is_abandoned(name))
            ]
            uploads = self.root.unfinished_uploads()
            removals = [file.remove for file in files]
            removals += [abort for name, abort in uploads if _is_litter(name, live)]
            for remove in removals:
                with suppress(PermissionError):  # on Windows, while a reader has it open
                    remove()
            (self.root / STAGING).remove_if_empty()

    def _is_abandoned(self, name: str) -> bool:
        with suppress(OSError):
            staged = self.root / STAGING / name
            age = time.time() - os.path.getmtime(staged.path)
            return name.endswith(PARTIAL) and age > ABANDONED_S
        return False

    def remove_if_unused(self) -> None:
        """Takes back a dataset that was made for traces that all failed."""
        with suppress(OSError):
            if self._holds_files():
                return
            (self.root / MARKER).remove()
            for name in SUBFOLDERS:
                (self.root / name).remove_if_empty()
            if self._holds_files():  # another convert began meanwhile
                self.ensure()

    def _holds_files(self) -> bool:
        return any((self.root / name).names() for name in SUBFOLDERS)


def new_version(replaces: str = "") -> str:
    generation = int(replaces[:GENERATION_DIGITS] or "0", 16) + 1
    return f"{generation:0{GENERATION_DIGITS}x}{int(time.time()):08x}{os.urandom(3).hex()}"


def _is_partial_marker(name: str) -> bool:
    return name.startswith(MARKER) and name.endswith(PARTIAL)


def _is_litter(name: str, live: dict[str, str]) -> bool:
    """`live` is the committed version of each trace."""
    if not (match := TRACE_FILE.match(name)):
        return _is_partial_marker(name)
    version = live.get(match["trace"], "")
    if version.startswith(match["version"]):
        return name.endswith(PARTIAL)
    if match["generation"] <= version[:GENERATION_DIGITS]:
        return True
    return bool(match["began"]) and time.time() - int(match["began"], 16) > ABANDONED_S


def _parse(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(content), dict):
            return parsed
    return {}


def _damaged(file: Location) -> XcolError:
    return XcolError(
        f"{file} is damaged, or is not xcol's. Restore it, or convert the traces into a new folder."
    )
