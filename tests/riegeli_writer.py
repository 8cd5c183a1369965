"""Writes Riegeli files, from the format's specification."""

import struct

import pyarrow as pa

from tests.builders import varint
from xcol.decode._native import highway_hash

BLOCK, BLOCK_HEADER, CHUNK_HEADER = 65536, 24, 40
CODECS = {None: b"\0", "brotli": b"b", "zstd": b"z", "snappy": b"s"}
KEY = (0x2F696C6567656952, 0x0A7364726F636572) * 2


def checksum(data):
    return struct.pack("<Q", highway_hash(KEY, [data]))


def chunk(kind, data=b"", count=0, decoded_size=0, data_size=None):
    size = struct.pack("<Q", len(data) if data_size is None else data_size)
    header = size + checksum(data) + struct.pack("<QQ", count << 8 | ord(kind), decoded_size)
    return checksum(header) + header + data


def records(*contents, codec=None):
    """One simple chunk."""

    def pack(data):
        return varint(len(data)) + pa.compress(data, codec, asbytes=True) if codec else data

    sizes, values = pack(b"".join(varint(len(record)) for record in contents)), b"".join(contents)
    data = CODECS[codec] + varint(len(sizes)) + sizes + pack(values)
    return chunk("r", data, len(contents), len(values))


def padding(size):
    return chunk("p", bytes(size))


def riegeli(*chunks):
    """The signature and these chunks, with a header at the start of every block."""
    file = bytearray()
    for content in (chunk("s"), *chunks):
        start, count = len(file), int.from_bytes(content[25:32], "little")
        headers = []
        while content or len(file) < start + count or 0 < len(file) % BLOCK <= BLOCK_HEADER:
            if len(file) % BLOCK == 0:
                headers.append(len(file))
                file += bytes(BLOCK_HEADER)
            room = BLOCK - len(file) % BLOCK
            file += content[:room] or b"\0"
            content = content[room:]
        for at in headers:
            distances = struct.pack("<QQ", at - start, len(file) - at)
            file[at : at + BLOCK_HEADER] = checksum(distances) + distances
    return bytes(file)
