"""A dataset's attachments/ folder.

As with traces, nothing is locked. Each attach has a version, writes a Parquet file for each of its
files, and commits them together with one manifest. That names the run by its traces, as a run's
name can change. For each attached file and trace, the latest manifest holds.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from xcol.attach import KINDS
from xcol.errors import XcolError, naming
from xcol.sources.location import Location
from xcol.store.folder import ABANDONED_S, DatasetFolder, new_version

ATTACHMENTS = "attachments"
MANIFEST = re.compile(r"([0-9a-f]{20})\.json")
PART = re.compile(r"([0-9a-f]{6}(?P<began>[0-9a-f]{8})[0-9a-f]{6})-\d+\.parquet")


class Attachment(NamedTuple):
    version: str
    file: str
    kind: str
    traces: list[str]
    part: Location


class AttachmentFolder:
    def __init__(self, dataset: DatasetFolder) -> None:
        self._dataset = dataset
        self._root = dataset.root / ATTACHMENTS

    def versions(self) -> list[str]:
        with naming(str(self._root)):
            return sorted(
                match[1] for match in map(MANIFEST.fullmatch, self._root.names()) if match
            )

    def attachments(self) -> list[Attachment]:
        """Oldest first, with any that have been replaced."""
        versions = self.versions()
        with naming(str(self._root)):
            while True:
                try:
                    return [item for version in versions for item in self._read(version)]
                except FileNotFoundError:
                    # It was replaced since the listing.
                    if versions == (versions := self.versions()):
                        raise

    def commit(self, traces: list[str], tables: Mapping[str, tuple[str, bytes]]) -> None:
        """Stores each file's kind and Parquet bytes: all of them, or none."""
        version = new_version(max(self.versions(), default=""))
        contents = {
            self._part(version, place, kind): parquet
            for place, (kind, parquet) in enumerate(tables.values())
        }
        files = [{"file": file, "kind": kind} for file, (kind, _) in tables.items()]
        contents[self._manifest(version)] = json.dumps({"traces": traces, "files": files}).encode()
        with naming(str(self._root)):
            try:
                for location, content in contents.items():
                    with self._dataset.create(location) as stream:
                        stream.write(content)
            except BaseException:
                with suppress(OSError):
                    for location in reversed(contents):
                        location.remove()
                raise
        # Litter does no harm, and the next attach tries again.
        with suppress(OSError, XcolError):
            self._sweep()

    def _sweep(self) -> None:
        """Removes what has been replaced, and what killed attempts left behind."""
        known = self.attachments()
        latest = {(item.file, trace): item for item in known for trace in item.traces}.values()
        committed = {item.version for item in known}
        live_parts = {item.part.name for item in latest}
        for folder in (self._root / kind for kind in KINDS):
            for match in filter(None, map(PART.fullmatch, folder.names())):
                is_abandoned = time.time() - int(match["began"], 16) > ABANDONED_S
                if match[0] not in live_parts and (match[1] in committed or is_abandoned):
                    (folder / match[0]).remove()
        for version in committed - {item.version for item in latest}:
            self._manifest(version).remove()

    def _read(self, version: str) -> list[Attachment]:
        location = self._manifest(version)
        with suppress(ValueError, LookupError, TypeError):
            manifest = json.loads(location.read_bytes())
            traces = list(map(str, manifest["traces"]))
            files = [(str(entry["file"]), entry["kind"]) for entry in manifest["files"]]
            if all(kind in KINDS for _, kind in files):
                return [
                    Attachment(version, file, kind, traces, self._part(version, place, kind))
                    for place, (file, kind) in enumerate(files)
                ]
        raise XcolError(f"{location} is damaged. Delete it, and attach its files again.")

    def _manifest(self, version: str) -> Location:
        return self._root / f"{version}.json"

    def _part(self, version: str, place: int, kind: str) -> Location:
        return self._root / kind / f"{version}-{place}.parquet"
