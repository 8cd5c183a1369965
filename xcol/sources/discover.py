"""From what the user names to a list of trace files."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

import xxhash

from xcol.errors import XcolError, naming
from xcol.sources.location import WILDCARD, Location, StrPath, locate

Bytes = bytes | bytearray | memoryview
Source = StrPath | Bytes
TRACE_SUFFIX = re.compile(r"\.(xplane\.pb|xspace\.pb|xplane\.riegeli)(\.gz)?$", re.IGNORECASE)
KEY_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


class TraceFile(NamedTuple):
    label: str  # as the user would write it
    path: str  # in full
    key: str  # from where the file is, so it outlasts a change to the file
    size: int
    stamp: str
    content: Location | bytes
    log_folder: str = ""  # the folder that was searched to find it, in full

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def facts(self) -> dict[str, object]:
        """What a manifest says of the file."""
        return {
            "path": self.path,
            "log_folder": self.log_folder,
            "size_bytes": self.size,
            "stamp": self.stamp,
        }

    def open(self) -> AbstractContextManager[BinaryIO]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open()


def as_list(sources: Source | Iterable[Source]) -> list[Source]:
    if isinstance(sources, io.IOBase):
        raise XcolError("an open file was given. Give its path, or its bytes.")
    if isinstance(sources, Bytes | str) or not isinstance(sources, Iterable):
        return [sources]
    return list(sources)


def discover(sources: list[Source], name: str | None = None) -> tuple[list[TraceFile], list[str]]:
    """The traces, each once, and a line for each source or file that cannot be read.

    `name` is what a source of bytes is known by; without one, its content.
    """
    if not sources:
        raise XcolError("no source was given. Name a trace, a folder, a glob or a URL.")
    if name is not None and (len(sources) > 1 or not isinstance(sources[0], Bytes)):
        raise XcolError("name= names one source of bytes. Files are known by their paths.")
    traces: dict[str, TraceFile] = {}
    problems = []
    for source in sources:
        if isinstance(source, Bytes):
            trace = _from_bytes(bytes(source), name)
            traces[trace.key] = trace
            continue
        try:
            log_folder, files = _trace_files(locate(source))
        except XcolError as error:
            problems.append(str(error))
            continue
        for file in files:
            try:
                with naming(str(file)):
                    key = _key(file.identity())
                    found = TraceFile(
                        str(file), file.absolute(), key, *file.info(), file, log_folder
                    )
                    traces.setdefault(key, found)
            except XcolError as error:
                problems.append(str(error))
    return list(traces.values()), problems


def _from_bytes(data: bytes, name: str | None) -> TraceFile:
    digest = xxhash.xxh3_128_hexdigest(data)
    name = name or f"trace-{digest[:12]}"
    return TraceFile(name, name, _key(f"bytes:{name}"), len(data), digest, data)


def _key(identity: str) -> str:
    """Twelve letters: the most that DuckDB keeps inline, which makes joins on it cheap."""
    number = xxhash.xxh3_64_intdigest(identity.encode(errors="replace"))
    return "".join(KEY_ALPHABET[number >> 5 * place & 31] for place in range(12))


def _trace_files(location: Location) -> tuple[str, list[Location]]:
    """The folder that is searched, if any, and the traces."""
    with naming(str(location)):
        if location.is_file():
            return "", [location]
        # A path that exists is never a pattern, whatever its characters.
        is_pattern = WILDCARD.search(location.path) and not location.exists()
        folder, matches = location.glob() if is_pattern else (location, [location])
        if not (matches if is_pattern else location.exists()):
            cause = "matches nothing" if is_pattern else "does not exist"
            raise XcolError(f"{location} {cause}. Check the path.")
        files = [file for match in matches for file in _traces_below(match)]
        # `*.bin` asks for these very files; `run/*` asks for the traces among many.
        if not files and not location.name.endswith("*"):
            files = [match for match in matches if match.is_file()]
    if not files:
        raise XcolError(
            f"{location} holds no trace (*.xplane.pb, *.xspace.pb, *.xplane.riegeli, or one of "
            "them gzipped). Name the profiler's log folder, or the trace file itself."
        )
    return folder.absolute(), files


def _traces_below(location: Location) -> Iterator[Location]:
    for file in [location] if location.is_file() else location.walk():
        # macOS puts `._name` beside each file that it copies to another system.
        if TRACE_SUFFIX.search(file.name) and not file.name.startswith("._"):
            yield file
