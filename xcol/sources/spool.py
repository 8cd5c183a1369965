"""A temporary file that takes expanded bytes, up to the limits. It has no name to leave behind."""

import tempfile
from collections.abc import Callable
from typing import BinaryIO

from xcol import limits
from xcol.errors import TraceError

COPY_BYTES = 1 << 20


class Spool:
    def __init__(self, packed_size: int) -> None:
        self.file: BinaryIO = tempfile.TemporaryFile()  # noqa: SIM115
        self.size = 0
        allowed = max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION_RATIO * packed_size)
        self._limit = min(allowed, limits.EXPANDED_BYTES)

    def check_room(self, size: int) -> None:
        if self.size + size > self._limit:
            raise TraceError(
                f"expands to over {self._limit / limits.GIB:.0f} GiB, xcol's limit for a file of "
                "its size. If it really is a trace, decompress it first."
            )

    def copy(self, read: Callable[[int], bytes], size: int | None = None) -> None:
        """Appends what `read` gives, until it ends or has given `size` bytes."""
        end = limits.EXPANDED_BYTES + 1 if size is None else self.size + size
        while self.size < end and (data := read(min(COPY_BYTES, end - self.size))):
            self.check_room(len(data))
            self.file.write(data)
            self.size += len(data)
