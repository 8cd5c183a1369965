"""The records of a Riegeli file, expanded one after another into a spool."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO

import pyarrow as pa

from xcol import limits
from xcol.decode._native import highway_hash
from xcol.errors import TraceError
from xcol.sources.spool import COPY_BYTES, Spool

BLOCK_BYTES = 1 << 16
BLOCK_HEADER_BYTES = 24
# The hash of the rest; the data's size and hash; type and record count; decoded size.
CHUNK_HEADER = struct.Struct("<5Q")
HASH_KEY = struct.unpack("<4Q", b"Riegeli/records\n" * 2)
RECORDS, TRANSPOSED, WITHOUT_RECORDS = b"r", b"t", b"smp"
CODECS = {0: None, ord("b"): "brotli", ord("z"): "zstd", ord("s"): "snappy"}


class _Payload(io.RawIOBase):
    """The file without the header that starts each block. EOFError if it ends too soon."""

    def __init__(self, file: BinaryIO, position: int, size: int) -> None:
        self.file = file
        self.position = position
        self.left = size

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        size = self.left if size < 0 else min(size, self.left)
        self.left -= size
        parts = []
        while size:
            if self.position % BLOCK_BYTES == 0:
                self.position += BLOCK_HEADER_BYTES
            self.file.seek(self.position)
            part = self.file.read(min(size, -self.position % BLOCK_BYTES))
            if not part:
                raise EOFError
            parts.append(part)
            self.position += len(part)
            size -= len(part)
        return b"".join(parts)

    def split(self, size: int) -> "_Payload":
        """Passes over the next `size` bytes, and gives them as a payload of their own."""
        if size > self.left:
            raise ValueError("a buffer is longer than its chunk")
        part = _Payload(self.file, self.position, size)
        self.position = _advance(self.position, size)
        self.left -= size
        return part


def read_records(file: BinaryIO, size: int, spool: Spool) -> Iterator[tuple[int, int]]:
    """Yields where each record lies in the spool. EOFError at a chunk that is cut off."""
    position = total = 0
    while position < size:
        header = _Payload(file, position, CHUNK_HEADER.size).read()
        header_hash, data_size, data_hash, type_and_count, decoded_size = CHUNK_HEADER.unpack(
            header
        )
        chunk_type, count = type_and_count & 0xFF, type_and_count >> 8
        total += count
        start = _advance(position, CHUNK_HEADER.size)
        end = _advance(start, data_size)
        try:
            _verify([header[8:]], header_hash)
            if chunk_type in TRANSPOSED:
                raise TraceError(
                    "has transposed Riegeli chunks, which no profiler writes and xcol does not "
                    "read. Write its records again without `transpose`."
                )
            if chunk_type in RECORDS:
                _check_limits(max(data_size, decoded_size), total)
                spool.check_room(decoded_size)
                # Most codecs carry no checksum. Only a chunk that is cut off has to go unchecked.
                if end <= size:
                    read = partial(_Payload(file, start, data_size).read, COPY_BYTES)
                    _verify(iter(read, b""), data_hash)
                yield from _read_chunk(_Payload(file, start, data_size), count, decoded_size, spool)
            elif chunk_type not in WITHOUT_RECORDS:
                raise ValueError("unknown chunk type")
        except (ValueError, pa.ArrowException) as error:
            raise TraceError(
                f"is damaged in the Riegeli chunk at byte {position:,} ({error}). Copy it again."
            ) from None
        if end > size:
            raise EOFError
        position = max(end, _possible_chunk_start(position + count))


def _verify(blocks: Iterable[bytes], expected: int) -> None:
    if highway_hash(HASH_KEY, blocks) != expected:
        raise ValueError("its checksum does not match")


def _check_limits(chunk_size: int, record_count: int) -> None:
    if chunk_size > limits.RIEGELI_CHUNK_BYTES or record_count > limits.RIEGELI_RECORDS:
        raise TraceError(
            f"is past xcol's limits of {limits.RIEGELI_CHUNK_BYTES // limits.GIB} GiB a Riegeli "
            f"chunk and {limits.RIEGELI_RECORDS:,} records. If it is not damaged, capture less."
        )


def _advance(position: int, size: int) -> int:
    """The position after `size` bytes of payload, counting the block headers among them."""
    usable = BLOCK_BYTES - BLOCK_HEADER_BYTES
    headers = (size + (position + usable - 1) % BLOCK_BYTES) // usable
    return position + size + headers * BLOCK_HEADER_BYTES


def _possible_chunk_start(position: int) -> int:
    """A chunk starts neither inside a block header nor just after one."""
    within = position % BLOCK_BYTES
    return (
        position + BLOCK_HEADER_BYTES + 1 - within if 0 < within <= BLOCK_HEADER_BYTES else position
    )


def _read_chunk(
    data: _Payload, count: int, decoded_size: int, spool: Spool
) -> Iterator[tuple[int, int]]:
    if (compression := _read_varint(data.read)) not in CODECS:
        raise ValueError("unknown compression")
    codec = CODECS[compression]
    read_sizes = _decompressor(data.split(_read_varint(data.read)), codec, 10 * count)
    sizes = [_read_varint(read_sizes) for _ in range(count)]
    if sum(sizes) != decoded_size:
        raise ValueError("the record sizes do not add up")
    read_values = _decompressor(data, codec, decoded_size)
    for size in sizes:
        start = spool.size
        spool.copy(read_values, size)
        if spool.size - start != size:
            raise ValueError("a record is shorter than stated")
        yield start, spool.size


def _decompressor(data: _Payload, codec: str | None, most: int) -> Callable[[int], bytes]:
    if codec is None:
        return data.read
    if (size := _read_varint(data.read)) > most:
        raise ValueError("a buffer is longer than stated")
    # Snappy has no streaming form.
    stream = (
        None if codec == "snappy" else pa.CompressedInputStream(pa.PythonFile(data, "r"), codec)
    )

    def read(wanted: int) -> bytes:
        nonlocal stream
        try:
            if stream is None:
                stream = pa.BufferReader(_unsnap(data.read(), size))
            return stream.read(wanted)
        except OSError as error:  # how Arrow reports bad compressed data
            raise ValueError(error) from None

    return read


def _unsnap(data: bytes, size: int) -> pa.Buffer:
    # Arrow gives `size` bytes whatever Snappy fills, so the rest would be stale memory.
    if _read_varint(io.BytesIO(data).read) != size:
        raise ValueError("a buffer is not as long as stated")
    return pa.decompress(data, size, "snappy")


def _read_varint(read: Callable[[int], bytes]) -> int:
    value = 0
    for shift in range(0, 64, 7):
        if not (byte := read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a size is malformed")
