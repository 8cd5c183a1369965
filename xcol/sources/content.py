"""A trace file as plain XSpace messages that can be read at any offset.

Dictionaries come after the events that need them, so what cannot be read twice at no cost (a
download, gzip, Riegeli) goes through a temporary file rather than through memory.
"""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

import xxhash

from xcol import limits
from xcol.errors import TraceError
from xcol.sources.discover import TraceFile
from xcol.sources.spool import COPY_BYTES, Spool

GZIP_MAGIC = b"\x1f\x8b\x08"
RIEGELI_MAGIC = bytes.fromhex("83af70d10d884a3f")
HASH_BLOCK_BYTES = 1 << 20


class SharedFile:
    """A file that several threads read."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = file.seek(0, io.SEEK_END)
        self.descriptor = -1 if isinstance(file, io.BytesIO) else file.fileno()
        file.flush()
        self._lock = threading.Lock()
        # Called before each of its own reads. By raising, it ends a pass over a long file.
        self.checkpoint: Callable[[], None] = lambda: None

    def read_into(self, offset: int, buffer: memoryview | bytearray) -> None:
        self.checkpoint()
        with self._lock:
            self.file.seek(offset)
            if self.file.readinto(buffer) != len(buffer):  # type: ignore[attr-defined]
                raise TraceError("shrank while it was read. Wait until it is fully written.")

    def read(self, start: int, end: int) -> bytearray:
        buffer = bytearray(min(end, self.size) - start)
        self.read_into(start, buffer)
        return buffer

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        block = memoryview(bytearray(HASH_BLOCK_BYTES))
        for offset in range(0, self.size, len(block)):
            part = block[: self.size - offset]
            self.read_into(offset, part)
            digest.update(part)
        return digest.hexdigest()


class Content:
    def __init__(self, packed: SharedFile, files: ExitStack) -> None:
        self.packed = packed  # the file as it is stored
        self.plain = packed
        self.records = [(0, packed.size)]
        self.is_riegeli = False
        self.cut_off = False  # the gzip or Riegeli wrapping ends too soon
        if self._starts_with(GZIP_MAGIC):
            self._expand_gzip(_new_spool(packed.size, files))
        if self._starts_with(RIEGELI_MAGIC):
            self._expand_riegeli(_new_spool(packed.size, files))

    def _starts_with(self, magic: bytes) -> bool:
        return self.plain.read(0, len(magic)) == magic

    def _expand_gzip(self, spool: Spool) -> None:
        # Three times as fast as the standard library's, which pays for writing the spool.
        from isal import igzip, isal_zlib

        self.plain.file.seek(0)
        try:
            spool.copy(igzip.IGzipFile(fileobj=self.plain.file, mode="rb").read1)
        except EOFError:
            self.cut_off = True
            self._copy_rest_of_cut_gzip(spool)
        except (igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise TraceError(f"is a damaged gzip file ({error}). Copy it again.") from None
        self.plain = SharedFile(spool.file)
        self.records = [(0, spool.size)]

    def _copy_rest_of_cut_gzip(self, spool: Spool) -> None:
        """The fast reader drops the block in which a file ends, and whole planes may lie there."""
        import gzip
        import zlib

        self.plain.file.seek(0)
        with suppress(EOFError, gzip.BadGzipFile, zlib.error):
            rest = gzip.GzipFile(fileobj=self.plain.file, mode="rb")
            for start in range(0, spool.size, COPY_BYTES):
                rest.read(min(COPY_BYTES, spool.size - start))
            spool.copy(rest.read1)

    def _expand_riegeli(self, spool: Spool) -> None:
        from xcol.sources.riegeli import read_records

        self.is_riegeli = True
        self.records = []
        try:
            self.records.extend(read_records(self.plain.file, self.plain.size, spool))
        except EOFError:
            self.cut_off = True
        self.plain = SharedFile(spool.file)


def _new_spool(packed_size: int, files: ExitStack) -> Spool:
    spool = Spool(packed_size)
    files.enter_context(spool.file)
    return spool


@contextmanager
def open_packed(trace: TraceFile) -> Iterator[SharedFile]:
    with ExitStack() as files:
        with ExitStack() as source:
            file = source.enter_context(trace.open())
            if isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable():
                files.push(source.pop_all())
            else:
                spool = _new_spool(limits.EXPANDED_BYTES, files)
                spool.copy(file.read)
                file = spool.file
        yield SharedFile(file)


@contextmanager
def open_content(trace: TraceFile) -> Iterator[Content]:
    with open_packed(trace) as packed, ExitStack() as files:
        yield Content(packed, files)
