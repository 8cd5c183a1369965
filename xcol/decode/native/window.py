"""Reads a file a little at a time, so that its bytes are used from the processor's cache."""

from typing import Final

import cython
from cython.cimports.libc.stdint import int64_t

from xcol import limits
from xcol.decode.native.memory import Buffer, Vector, allocate, reserve
from xcol.decode.native.read_posix import read_at
from xcol.decode.native.wire import Cursor, cursor_over
from xcol.errors import TraceError

# One read in so many goes through Python, where Ctrl-C can end it.
READS_PER_CHECKPOINT: Final = 1 << 10


@cython.final
@cython.cclass
class Window:
    """On a SharedFile. It reads without the GIL, which an import would keep it waiting for."""

    file: object
    descriptor: cython.int
    buffer: Buffer
    usual_size: int64_t
    start: int64_t
    end: int64_t
    reads: int64_t

    def __init__(self, file: object, usual_size: int64_t):
        self.file = file
        self.descriptor = file.descriptor
        self.usual_size = usual_size
        self.buffer = allocate(usual_size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def show(
        self, cursor: cython.pointer[Cursor], start: int64_t, size: int64_t, end: int64_t
    ) -> cython.int:
        """Sets a cursor from `start` over at least `size` bytes, but not past `end`."""
        size = min(size, end - start)
        if start < self.start or start + size > self.end:
            self.load(start, max(size, min(self.usual_size, end - start)))
        data: cython.p_uchar = self.buffer.vector.data + (start - self.start)
        cursor[0] = cursor_over(data, min(end, self.end) - start)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def load(self, start: int64_t, size: int64_t) -> cython.int:
        if size > self.usual_size:
            with cython.gil:
                check_message_bytes(start, size)
        vector: cython.pointer[Vector] = cython.address(self.buffer.vector)
        vector.size = self.end = 0
        reserve(vector, size)
        vector.size = size
        self.reads += 1
        is_checkpoint: cython.bint = self.reads % READS_PER_CHECKPOINT == 0
        if is_checkpoint or read_at(self.descriptor, vector.data, size, start) != size:
            with cython.gil:
                self.file.read_into(start, memoryview(self.buffer))
        self.start, self.end = start, start + size
        return 0


def check_message_bytes(start: int, size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        raise TraceError(
            f"has an event or a dictionary entry at byte {start:,} that is over xcol's limit "
            f"of {limits.MESSAGE_BYTES // limits.GIB} GiB. Capture again without it."
        )
