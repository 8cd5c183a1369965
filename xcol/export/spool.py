"""A protobuf message starts with its length, so its parts wait on disk until that is known."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import IO

from xcol import limits
from xcol.display.values import size
from xcol.errors import XcolError

MAX_FILE_BYTES = 2**31 - 1
COPY_BYTES = 4 * limits.MIB

# Bytes, or where they lie in the spool.
Part = bytes | range


def check_size(count: int) -> None:
    if count > MAX_FILE_BYTES:
        raise XcolError(
            f"this slice takes at least {size(count)} as an .xplane.pb, and XProf cannot read one "
            "past 2 GB, so nothing was written. Narrow it with --steps, --time, --plane or "
            "--where, or export .json.gz for Perfetto, which has no such limit."
        )


def length(parts: list[Part]) -> int:
    return sum(map(len, parts))


def field(tag: int, parts: list[Part]) -> list[Part]:
    """The parts as one length-delimited field."""
    head, rest = [tag], length(parts)
    while rest >= 0x80:
        head.append(rest & 0x7F | 0x80)
        rest >>= 7
    return [bytes([*head, rest]), *parts]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = 0
        self.parts: defaultdict[Hashable, list[range]] = defaultdict(list)

    def add(self, key: Hashable, data: bytes | memoryview) -> None:
        check_size(self.size + len(data))
        parts = self.parts[key]
        start = parts.pop().start if parts and parts[-1].stop == self.size else self.size
        self.size += self._file.write(data)
        parts.append(range(start, self.size))

    def read(self, parts: list[Part]) -> Iterator[bytes]:
        for part in parts:
            if isinstance(part, bytes):
                yield part
                continue
            self._file.seek(part.start)
            for at in part[::COPY_BYTES]:
                yield self._file.read(min(COPY_BYTES, part.stop - at))
